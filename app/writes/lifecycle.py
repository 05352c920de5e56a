"""The jobs that create, change, reset and delete an estimator. Those that return a record return it as they left it."""

from app.engine import history
from app.engine.record import Record
from app.engine.transaction import Transaction
from app.errors import Conflict
from app.writes.definition import Changes, Definition


def define(definition: Definition, transaction: Transaction) -> tuple[bool, Record]:
    """Creates an estimator or applies settings to it, and says whether it is new."""
    if transaction.record is None:
        transaction.replace(Record.new(definition.model, definition.metadata, transaction.now))
        return True, transaction.existing().copy()
    if not transaction.record.model.is_same(definition.model):
        raise Conflict(
            f"{transaction.name!r} is already a {transaction.record.model.kind.name} estimator, and its kind, "
            "prior or params differ from these; delete it first, or use another name"
        )
    return False, change_settings(definition, transaction)


def change_settings(changes: Changes, transaction: Transaction) -> Record:
    record = transaction.existing()
    model, metadata = changes.changed_model(record.model), changes.changed_metadata(record.metadata)
    if (model.encoded, metadata) != (record.model.encoded, record.metadata):
        record.state = model.adopt(record.state, record.model)
        history.adapt(transaction, record, model, metadata.history)
        record.model, record.metadata = model, metadata
        transaction.touch(record)
    return record.copy()


def reset(transaction: Transaction) -> Record:
    record = transaction.existing()
    transaction.replace(Record.new(record.model, record.metadata, transaction.now))
    return transaction.existing().copy()


def delete(transaction: Transaction) -> None:
    transaction.existing()
    transaction.replace(None)


def rewrite(transaction: Transaction) -> None:
    """Stores an estimator as it is, in today's format and with its present expiry. An expired one is deleted."""
    transaction.changed = True
