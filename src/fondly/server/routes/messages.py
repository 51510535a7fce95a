"""Messages by their id alone, as the library names them."""

from fondly.server.http.auth import Caller, TheCore, guarded_router

router = guarded_router("api", "Memory")


@router.delete("/messages/{message_id}", status_code=204)
async def delete_message_by_id(core: TheCore, caller: Caller, message_id: str) -> None:
    await core.resources.encoding.run(core.deletion.delete_message, caller, message_id)
