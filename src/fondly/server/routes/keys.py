"""Ephemeral keys, and the organisation that mints them."""

from fondly.identity.keys import EphemeralKey, MintedKey, NewEphemeralKey
from fondly.identity.organizations import Organization, OrganizationChanges
from fondly.server.http.auth import Caller, TheCore, guarded_router

router = guarded_router("api", "Keys and organisation")


@router.post("/ephemeral-keys", status_code=201)
def mint_ephemeral_key(core: TheCore, caller: Caller, new: NewEphemeralKey) -> MintedKey:
    """A short-lived key for one end user, which is safe to hand to their device."""
    return core.keys.mint(caller, new)


@router.get("/ephemeral-keys/{key_id}")
def get_ephemeral_key(core: TheCore, caller: Caller, key_id: str) -> EphemeralKey:
    """Shows what it has spent and what it has left."""
    return core.keys.get_ephemeral(caller, key_id)


@router.delete("/ephemeral-keys/{key_id}", status_code=204)
def revoke_ephemeral_key(core: TheCore, caller: Caller, key_id: str) -> None:
    core.keys.revoke_ephemeral(caller, key_id)


@router.get("/organization")
def get_organization(core: TheCore, caller: Caller) -> Organization:
    return core.organizations.get(caller)


@router.patch("/organization")
def update_organization(core: TheCore, caller: Caller, changes: OrganizationChanges) -> Organization:
    return core.organizations.update(caller, changes)
