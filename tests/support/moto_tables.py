"""moto copies the whole table for each write of a transaction, to roll back. Here the copies share items."""

import copy
from collections import defaultdict

import pytest
from moto.dynamodb.models import DynamoDBBackend, Table


def _snapshot(table, _):
    twin = copy.copy(table)
    twin.items = defaultdict(dict, {name: copy.copy(partition) for name, partition in table.items.items()})
    return twin


@pytest.fixture(scope="session", autouse=True)
def quick_transactions():
    update = DynamoDBBackend.update_item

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
        yield
