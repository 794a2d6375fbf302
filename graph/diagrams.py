"""The graphs as Mermaid."""

from rolecall.graph.extract import graph as extract
from rolecall.graph.optimize import graph as optimize


def mermaid(name: str) -> str:
    graph = optimize.build() if name == "optimize" else extract.build()
    return graph.compile().get_graph().draw_mermaid()
