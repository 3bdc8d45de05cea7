"""Write the poster's two users and four movies into a data folder, with a third user to predict."""

import sys
from pathlib import Path

TABLES = {
    "likes": ["u1 m1", "u1 m2", "u1 m3", "u2 m3", "u2 m4", "u3 m1", "u3 m3", "u3 m4"],
    "action": ["m3", "m4"],
    "drama": ["m1", "m2"],
    "occupation": ["u1 homemaker", "u2 doctor", "u3 doctor"],
    "male": ["u1 0", "u2 1"],
}


def make_data(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in TABLES.items():
        (folder / f"{name}.txt").write_text("".join(row.replace(" ", "\t") + "\n" for row in rows))


if __name__ == "__main__":
    make_data(Path(sys.argv[1] if len(sys.argv) > 1 else "data"))
