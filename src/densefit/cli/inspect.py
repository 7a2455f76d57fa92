"""`densefit inspect`."""

from collections import Counter
from pathlib import Path
from typing import Any

from densefit.cli import summary
from densefit.cli.console import show
from densefit.cli.saved import Saved, describe_likelihood, open_model_or_network
from densefit.model import Classes
from densefit.network import Network
from densefit.wording import aligned, listed


def run(path: Path, as_json: bool) -> None:
    saved = open_model_or_network(path)
    if isinstance(saved, Network):
        facts = {"task": "a bare Network, which takes arrays", **_network_facts([saved])}
        show(*(summary.as_json(facts) if as_json else _fact_lines(path, facts)))
        return
    facts, scores = _model_facts(saved), saved.model.notes.get("scores")
    if as_json:
        show(*summary.as_json({**facts, "scores": scores, "columns": summary.column_uses(saved)}))
    else:
        score_lines = [*summary.score_lines(saved, scores), ""] if scores else []
        show(*_fact_lines(path, facts), "", *score_lines, *summary.column_lines(saved))


def _model_facts(saved: Saved) -> dict[str, Any]:
    target = saved.model.target
    has_classes = isinstance(target, Classes)
    return {
        "task": "classification" if has_classes else "regression",
        "targets": target.names,
        **({"classes": saved.labels} if has_classes else {}),
        "training_rows": saved.model.notes["n_rows"],
        **_network_facts(saved.model.members),
    }


def _network_facts(networks: list[Network]) -> dict[str, Any]:
    shapes = Counter("-".join(map(str, network.sizes)) for network in networks)
    return {
        "likelihood": describe_likelihood(networks[0]),
        "networks": [f"{count} of {shape}" for shape, count in shapes.items()],
        "parameters": sum(int(network.architecture.n_parameters) for network in networks),
        "dtype": networks[0].architecture.precision,
    }


def _fact_lines(path: Path, facts: dict[str, Any]) -> list[str]:
    def spell(fact: Any) -> str:
        return listed(fact, 20) if isinstance(fact, list) else f"{fact:,}" if isinstance(fact, int) else fact

    return [str(path), *aligned([[name.replace("_", " "), spell(fact)] for name, fact in facts.items()])]
