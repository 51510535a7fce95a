"""`fondly recall`."""

import json
import textwrap
from typing import Annotated

import typer

from fondly._base.values import parse
from fondly.cli.common import open_core, out, printable
from fondly.cli.organization import Organization, access_to
from fondly.recall.types import Context, Memory, PersonQuery, Strategy


def recall(
    query: Annotated[str, typer.Argument(help="What the person might say.")],
    user: Annotated[str, typer.Option(help="Their `eu_` id, or your own id for them.")],
    max_tokens: Annotated[int, typer.Option(help="The room for memories.")] = 1024,
    limit: Annotated[int | None, typer.Option(help="The most memories to show.")] = None,
    since: Annotated[str | None, typer.Option(help="Leave out what was said before this ISO time.")] = None,
    until: Annotated[str | None, typer.Option(help="Leave out what was said after this ISO time.")] = None,
    agent: Annotated[str | None, typer.Option(help="Recall what the agent with this id would.")] = None,
    strategy: Annotated[
        Strategy | None, typer.Option(help="Force one, instead of letting recall choose.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole context as JSON.")] = False,
    organization: Organization = "default",
) -> None:
    """Show what would be remembered for a query, and why. It changes nothing."""
    asked = parse(
        PersonQuery,
        query=query,
        limit=limit,
        since=since,
        until=until,
        agent_id=agent,
        max_tokens=max_tokens,
        strategy=strategy,
    )
    with open_core() as core:
        access = access_to(core, organization)
        context = core.recall.for_person(access, user, asked)
    if as_json:
        typer.echo(json.dumps(context.model_dump(mode="json"), indent=2))
    else:
        _show(context)


def _show(context: Context) -> None:
    if not context.memories:
        return out.print("Nothing relevant is remembered.")
    out.print(
        f"Strategy: {context.strategy}. {context.token_count:,} tokens, best first. Times are UTC.",
        style="dim",
    )
    for rank, memory in enumerate(context.memories, 1):
        speaker = memory.name or memory.role or "fact"
        out.print(printable(f"\n{rank}. {memory.created_at:%Y-%m-%d %H:%M}  {speaker}"), style="bold")
        out.print(textwrap.indent(printable(memory.content), "   "))
        out.print(f"   score {memory.score:.2f}: {_reasons(memory)}", style="dim")
    return None


def _reasons(memory: Memory) -> str:
    strongest_first = sorted(memory.channels.items(), key=lambda channel: -channel[1])
    return ", ".join(f"{name} {added:+.2f}" for name, added in strongest_first if round(added, 2))
