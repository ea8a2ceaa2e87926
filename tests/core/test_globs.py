import random

from meltano_lineage.core.globs import DatasetGlobs, matches


def test_it_finds_what_trying_each_glob_finds():
    chance = random.Random(0)

    def text(pieces):
        return "".join(chance.choices(pieces, k=chance.randint(1, 5)))

    plain = ["a", "b", ".", ".", "/"]
    globs = [text([*plain, "*", "*", "?", "[a.b.]", "[!.]", "[", "]"]) for _ in range(300)]
    index, found = DatasetGlobs(globs), 0

    for _ in range(300):
        name = text(plain), text([*plain, "[", "]"])
        expected = {position for position, glob in enumerate(globs) if matches(glob, *name)}
        assert index.matching(*name) == expected
        found += len(expected)
    assert found > 1000
