"""Rules, the alerts that they raise, and the messages that tell of them. `alerting.py` joins the parts."""
