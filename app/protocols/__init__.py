"""The protocols of monitoring agents. Each has a decoder into `Points`, and one `Receiver` counts those."""
