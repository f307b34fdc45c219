"""Spares moto work that grows with the table.

It copies the table for each write of a transaction, to roll back: here only the items that are written are
put back. It sorts the table for each query: here it is given only the partition that is asked for.
"""

import copy

import pytest
from moto.dynamodb.models import DynamoDBBackend, Table


def _touched(backend, writes):
    """Of each write: its partition, its place there, and the item that is there now."""
    for write in (write for kinds in writes for write in kinds.values()):
        table, named = backend.get_table(write["TableName"]), write.get("Key") or write["Item"]
        key = {name: named[name] for name in (table.hash_key_attr, table.range_key_attr)}
        name, place = backend.get_keys_value(table, key)
        yield table.items[name], place, table.items[name].get(place)


def _within(table, conditions):
    ((name, wanted),) = conditions
    twin = copy.copy(table)
    if name == table.hash_key_attr:
        twin.items = {wanted: table.items.get(wanted, {})}
    else:
        items = (item for partition in table.items.values() for item in partition.values())
        found = (item for item in items if name in item.attrs and item.attrs[name].value == wanted.value)
        twin.items = {wanted: dict(enumerate(found))}
    return twin


@pytest.fixture(scope="session", autouse=True)
def quick_tables():
    transact, update, query = DynamoDBBackend.transact_write_items, DynamoDBBackend.update_item, Table.query

    def transact_or_undo(backend, writes):
        before = list(_touched(backend, writes))
        try:
            transact(backend, writes)
        except Exception:
            for partition, place, item in before:
                partition.pop(place, None)
                if item:
                    partition[place] = item
            raise

    def query_a_partition(table, *arguments, **options):
        return query(_within(table, options["hash_key_conditions"]), *arguments, **options)

    def update_a_copy(backend, table_name, key, *arguments, **options):
        """The one write that changes an item in place."""
        table = backend.get_table(table_name)
        partition, place = backend.get_keys_value(table, key)
        if item := table.get_item(partition, place):
            table.items[partition][place] = copy.deepcopy(item)
        return update(backend, table_name, key, *arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Table, "__deepcopy__", lambda table, _: table, raising=False)
        patch.setattr(DynamoDBBackend, "transact_write_items", transact_or_undo)
        patch.setattr(DynamoDBBackend, "update_item", update_a_copy)
        patch.setattr(Table, "query", query_a_partition)
        yield
