"""The importer, for tests that can't go through `fondly import`."""

from fondly.transfer.importer import Importer


def importer(core):
    return Importer(core.resources, core.recall, core.conversations)
