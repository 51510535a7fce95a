"""The option that names which organisation a command acts for."""

from typing import Annotated

import typer

from fondly._base.access import Access
from fondly.core import Core
from fondly.errors import NotFound

Organization = Annotated[str, typer.Option("--organization", "--org", help="Its name or id.")]


def access_to(core: Core, organization: str) -> Access:
    found = core.organizations.find(organization)
    if found is None:
        raise NotFound(f"There is no organisation called {organization}.")
    return Access(found.id)
