"""Write an image-completion task as two data folders, OUT/train and OUT/test."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

Tables = dict[str, pd.DataFrame]
Group = tuple[np.ndarray, np.ndarray]  # some images to complete, and the training images that they may draw on

TASKS = ("left", "bottom")
TEST_IMAGES = 50  # the last ones
PAPER_IMAGES = 100  # the first ones
BY_IMAGE = ("Image", "Bright", "Block", "Mean", "BlockMean", "Glow", "Amount", "Resembles")  # their first column

BLOCK = 4  # pixels a side
SHIFT = 2  # pixels, for the shifted copies of a training image
MIRRORED_SHARE = 0.25  # of the variance that the patterns describe
PATTERNS = 64
PATTERN_STEP = 0.01  # the brightness of one unit of a pattern, as faces-best.psl has it
PLACES = (1, 2, 4, 8)  # the binary digits in which patterns are listed
LOOKALIKES = 48
REACH = 0.25  # of the image's side: how fast a block's say in resemblance fades, away from the hidden half
FOLDS = 5


def read_images(source: Path) -> np.ndarray:
    """Brightness from 0 to 1, by image, row and column."""
    return np.load(source / "faces.npz")["images"] / 255


def hidden_pixels(task: str, size: int) -> np.ndarray:
    rows, columns = np.indices((size, size))
    return columns < size // 2 if task == "left" else rows > size // 2


def table(*columns: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(
        {f"column{place}": column.ravel() for place, column in enumerate(np.broadcast_arrays(*columns))}
    )


def numbered(picture: np.ndarray) -> np.ndarray:
    return np.arange(picture.size).reshape(picture.shape)


def cells(pictures: np.ndarray, chosen: np.ndarray | bool = True) -> pd.DataFrame:
    """Rows of picture, cell and value."""
    mask = np.broadcast_to(chosen, pictures.shape)
    owners, places = np.nonzero(mask.reshape(len(pictures), -1))
    return table(owners, places, pictures[mask])


def adjacent(grid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pair of cells that share a side, once."""
    return np.append(grid[:-1], grid[:, :-1]), np.append(grid[1:], grid[:, 1:])


def pixel_tables(images: np.ndarray, hidden: np.ndarray) -> Tables:
    truth, grid = cells(images, hidden), numbered(images[0])
    return {
        "Bright_obs": cells(images, ~hidden),
        "Bright_targets": truth.iloc[:, :2],
        "Bright_truth": truth,
        "Mirror": table(grid, grid[:, ::-1]),
    }


def paper_tables(images: np.ndarray, hidden: np.ndarray) -> Tables:
    """For faces.psl and faces-linear.psl. `hidden` is one mask, or one for each image."""
    grid = numbered(images[0])
    before, after = adjacent(grid)
    return pixel_tables(images, hidden) | {
        "Image": table(np.arange(len(images))),
        "Neighbour": table(np.append(before, after), np.append(after, before)),
        "Flip": table(grid, grid[::-1]),
    }


def paper_training(known: np.ndarray) -> Tables:
    images = known[:PAPER_IMAGES]
    return paper_tables(images, np.random.default_rng(0).random(images.shape) < 0.5)


def block_means(images: np.ndarray) -> np.ndarray:
    side = images.shape[-1] // BLOCK
    return images.reshape(*images.shape[:-2], side, BLOCK, side, BLOCK).mean(axis=(-3, -1))


def copies(images: np.ndarray) -> np.ndarray:
    """The block means of each image and of four shifted copies, by image, unmirrored or mirrored, and copy."""
    padded, size = np.pad(images, ((0, 0), (SHIFT, SHIFT), (SHIFT, SHIFT)), "edge"), images.shape[-1]
    corners = SHIFT * np.array([(1, 1), (0, 1), (2, 1), (1, 0), (1, 2)])
    shifted = np.stack([block_means(padded[:, top : top + size, left : left + size]) for top, left in corners], axis=1)
    return np.stack([shifted, shifted[..., ::-1]], axis=1)


def patterns(examples: np.ndarray) -> np.ndarray:
    """The principal components of `copies`, each one standard deviation long, in whole steps."""
    plain, mirrored = (np.cov(examples[:, side].reshape(-1, examples[0, 0, 0].size).T) for side in (0, 1))
    variances, directions = np.linalg.eigh((1 - MIRRORED_SHARE) * plain + MIRRORED_SHARE * mirrored)
    steps = (directions * np.sqrt(variances.clip(0))).T[::-1][:PATTERNS] / PATTERN_STEP
    return steps.round().clip(-sum(PLACES), sum(PLACES)).astype(int)


def binary_digits(steps: np.ndarray) -> pd.DataFrame:
    """Rows of pattern, block and power of two, which add up to that pattern's steps there if they are positive."""
    pattern, block, place = np.nonzero(steps.clip(0)[..., None] & PLACES)
    return table(pattern, block, np.array(PLACES)[place])


def lookalikes(blocks: np.ndarray, hidden: np.ndarray, examples: np.ndarray) -> np.ndarray:
    """For each image, the examples that are nearest on its visible blocks."""
    gaps = np.linalg.norm(np.argwhere(~hidden)[:, None] - np.argwhere(hidden), axis=2).min(axis=1)
    say = np.exp(-gaps / (REACH * len(hidden)))
    own, others = blocks[:, ~hidden] * say, examples[:, ~hidden] * say
    return np.argsort((others**2).sum(axis=1) - 2 * own @ others.T, axis=1, kind="stable")[:, :LOOKALIKES]


def best_tables(images: np.ndarray, hidden: np.ndarray, known: np.ndarray, groups: list[Group]) -> Tables:
    """For faces-best.psl. Each group has its own mean face, patterns and lookalikes."""
    blocks, hidden_blocks, means = block_means(images), block_means(hidden) > 0, np.empty_like(images)
    grid, block_grid, examples = numbered(hidden), numbered(hidden_blocks), copies(known)
    example_ids, pictures = numbered(examples[..., 0, 0]), examples.reshape(-1, *hidden_blocks.shape)
    steps = np.stack([patterns(examples[sources]) for _, sources in groups])
    amounts, resembles = [], []
    for (members, sources), own_patterns in zip(groups, numbered(steps[..., 0]), strict=True):
        means[members], ids = known[sources].mean(axis=0), example_ids[sources].ravel()
        amounts.append(table(members[:, None], own_patterns))
        resembles.append(table(members[:, None], ids[lookalikes(blocks[members], hidden_blocks, pictures[ids])]))
    return pixel_tables(images, hidden) | {
        "Mean": cells(means),
        "Adjacent": table(*adjacent(grid)),
        "Within": table(grid, block_grid.repeat(BLOCK, axis=0).repeat(BLOCK, axis=1)),
        "Block_obs": cells(blocks, ~hidden_blocks),
        "Block_targets": cells(blocks, hidden_blocks).iloc[:, :2],
        "BlockMean": cells(block_means(means)),
        "BlockAdjacent": table(*adjacent(block_grid)),
        "BlockMirror": table(block_grid, block_grid[:, ::-1]),
        "Glow_targets": cells(blocks).iloc[:, :2],
        "Amount_targets": pd.concat(amounts),
        "Brightens": binary_digits(np.concatenate(steps)),
        "Darkens": binary_digits(-np.concatenate(steps)),
        "Example": cells(pictures),
        "Resembles": pd.concat(resembles),
    }


def best_training(known: np.ndarray, hidden: np.ndarray) -> Tables:
    """Cross-fitted: folds are runs of consecutive images, which keeps a person's images together."""
    folds = np.arange(len(known)) * FOLDS // len(known)
    groups = [(np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)) for fold in np.unique(folds)]
    return best_tables(known, hidden, known, groups)


def best_test(images: np.ndarray, hidden: np.ndarray, known: np.ndarray) -> Tables:
    return best_tables(images, hidden, known, [(np.arange(len(images)), np.arange(len(known)))])


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="the folder with faces.npz")
    parser.add_argument("out", type=Path)
    parser.add_argument("--task", default=TASKS[0], choices=TASKS, help="which half is hidden")
    parser.add_argument("--best", action="store_true", help="write the tables of faces-best.psl")
    options = parser.parse_args(arguments)
    if not (options.source / "faces.npz").is_file():
        parser.error(f"there is no faces.npz in {options.source}")
    known, test = np.split(read_images(options.source), [-TEST_IMAGES])
    hidden = hidden_pixels(options.task, test.shape[-1])
    if options.best:
        halves = {"train": best_training(known, hidden), "test": best_test(test, hidden, known)}
    else:
        halves = {"train": paper_training(known), "test": paper_tables(test, hidden)}
    for half, tables in halves.items():
        (options.out / half).mkdir(parents=True, exist_ok=True)
        for name, rows in tables.items():
            if half == "test" and name.split("_")[0] in BY_IMAGE:  # so that no test image has a training image's name
                rows = rows.assign(column0=rows.column0 + len(known))
            rows.to_csv(options.out / half / f"{name}.txt", sep="\t", header=False, index=False)


if __name__ == "__main__":
    main()
