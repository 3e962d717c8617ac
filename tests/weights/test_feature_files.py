import numpy as np
import pytest

from pyfw_wdro.errors import InputError
from pyfw_wdro.io.features import read_feature_file
from pyfw_wdro.scenarios.tabular.layout import Layout
from pyfw_wdro.weights.reading import read_features

SKIES, WINDS = ["dry", "wet", "dry"], [1.5, np.nan, 3.25]


def features_in(folder, text):
    (folder / "features.csv").write_text(text)
    frame = read_feature_file(folder / "features.csv", Layout())
    return {each.kind: each.values.tolist() for each in read_features(frame, None, len(frame), None)[0]}


@pytest.mark.parametrize(
    "text",
    [
        "date,sky,wind\n2024-01-13,dry,1.5\n2024-01-14,wet,\n2024-01-15,dry,3.25\n",
        "Weather\n\nDate;Sky;Wind;\n13.01.2024;Dry;1,5;\n14.01.2024;WET;n/a;\n15.01.2024;dry;3,25;\n",
        "date,sky,wind\n45304,dry,1.5\n45305,wet,NaN\n45306,dry,3.25\n",
        "date,sky,wind\n20240113,dry,1.5\n20240114,wet,#N/A\n20240115,dry,3.25\nTotal,,4.75\n",
    ],
)
def test_each_spelling_gives_the_same_features(tmp_path, text):
    seconds = (
        np.arange("2024-01-13", "2024-01-16", dtype="datetime64[D]").astype("datetime64[s]").astype(float)
    )
    np.testing.assert_equal(
        features_in(tmp_path, text), {"time": list(seconds), "category": SKIES, "number": WINDS}
    )


def test_a_file_may_hold_words_alone(tmp_path):
    assert features_in(tmp_path, "sky\ndry\nwet\ndry\n") == {"category": SKIES}


def test_a_word_among_measurements_is_refused(tmp_path):
    with pytest.raises(InputError, match="about 4"):
        features_in(
            tmp_path,
            "date,wind\n"
            + "".join(f"2024-01-{day},{day}.5\n" for day in range(10, 25))
            + "2024-01-25,about 4\n",
        )
