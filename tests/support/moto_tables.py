"""Spares moto work that grows with the table.

It copies the table for each write of a transaction, to roll back: here the copies share items. It sorts the
table for each query: here it is given only the items of the partition that is asked for.
"""

import copy
from collections import defaultdict

import pytest
from moto.dynamodb.models import DynamoDBBackend, Table


def _snapshot(table, _):
    twin = copy.copy(table)
    twin.items = defaultdict(dict, {name: copy.copy(partition) for name, partition in table.items.items()})
    return twin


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
    update, query = DynamoDBBackend.update_item, Table.query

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
        patch.setattr(Table, "__deepcopy__", _snapshot, raising=False)
        patch.setattr(DynamoDBBackend, "update_item", update_a_copy)
        patch.setattr(Table, "query", query_a_partition)
        yield
