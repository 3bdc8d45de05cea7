"""Write Zachary's karate club, as NetworkX ships it, into a data folder."""

import sys
from pathlib import Path

import networkx as nx

SIDES = {"Mr. Hi": "instructor", "Officer": "officer"}
LEADERS = (0, 33)


def make_data(folder: Path) -> None:
    club = nx.karate_club_graph()
    sides = [
        (member, side, int(side == SIDES[joined]))
        for member, joined in club.nodes(data="club")
        for side in SIDES.values()
    ]
    tables: dict[str, list[tuple[object, ...]]] = {
        "Friends": list(club.to_directed().edges),
        "Side_obs": [row for row in sides if row[0] in LEADERS],
        "Side_targets": [row[:2] for row in sides if row[0] not in LEADERS],
        "Side_truth": [row for row in sides if row[0] not in LEADERS],
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in tables.items():
        (folder / f"{name}.txt").write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))


if __name__ == "__main__":
    make_data(Path(sys.argv[1] if len(sys.argv) > 1 else "data"))
