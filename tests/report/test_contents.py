import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import metrics

from densefit import Classifier, Likelihood, Regressor, load
from densefit.report import write_report

TINY = {"n_members": 2, "epochs": 3, "hidden": (8,), "random_state": 0}
X = np.random.default_rng(0).normal(size=(300, 1))
Y = X[:, 0] + np.random.default_rng(1).normal(size=300)


class Page(HTMLParser):
    """What a browser would find: the tags, the runs of text, and the text in each picture."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.pictures = set(), [], []
        self.feed(path.read_text("utf-8"))
        self.text = " ".join(self.texts)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "img":
            svg = base64.b64decode(dict(attributes)["src"].removeprefix("data:image/svg+xml;base64,"))
            self.pictures.append([e.text for e in ElementTree.fromstring(svg).findall(".//{*}text")])

    def handle_data(self, data):
        self.texts.append(data)

    def score(self, name):
        place = self.texts.index(name)
        return [float(text) for text in self.texts[place + 1 : place + 3]]

    def draws(self, words):
        return any(words in text for picture in self.pictures for text in picture)


@pytest.fixture
def report(tmp_path):
    def write(*arguments, **options):
        write_report(*arguments, tmp_path / "report.html", **options)
        return Page(tmp_path / "report.html")

    return write


@pytest.fixture(scope="module")
def model():
    return Regressor(**TINY).fit(X, Y)


def test_training_rows_are_judged_by_held_out_predictions(report, model):
    page, held = report(model, X, Y, training=True), ~np.isnan(model.oof_prediction_)
    rmse = metrics.root_mean_squared_error(Y[held], model.oof_prediction_[held])
    assert page.score("rmse")[0] == pytest.approx(rmse, rel=1e-3)
    assert all(f"{held.sum()} held-out rows" in picture for picture in page.pictures[:3])
    assert page.draws("90% intervals")
    assert page.texts[page.texts.index("90% coverage") + 3] == "nearer 0.9"
    assert page.draws("Progress of training")
    assert not page.draws("Rise in")
    assert "in-sample" not in page.text.lower()


def test_new_rows_are_scored_with_their_weights(report, model, monkeypatch):
    monkeypatch.setattr("densefit.report.scoring._BATCH_ROWS", 64)
    new_X, new_y, weight = X * 50, Y + 1, np.arange(300) % 3
    page = report(model, new_X, new_y, sample_weight=weight)
    predictions = model.predict(new_X), np.full(300, Y.mean())
    errors = [metrics.mean_absolute_error(new_y, p, sample_weight=weight) for p in predictions]
    assert page.score("mae") == pytest.approx(errors, rel=1e-3)
    assert f"{np.sum(model.novelty(new_X[weight > 0]) > 1)} lay far" in page.text
    assert not page.draws("held-out rows")


@pytest.mark.parametrize("how", ["loaded", "validated", "streamed"])
def test_in_sample_pictures_are_never_called_held_out(report, model, tmp_path, how):
    if how == "loaded":
        model.save(tmp_path / "m")
        model = load(tmp_path / "m")
    elif how == "validated":  # As many rows as X, so that lengths cannot tell the two tables apart.
        model = Regressor(**TINY).fit(X, Y, X_val=-X, y_val=-Y)
    else:
        model = Regressor(**TINY).partial_fit(X, Y)
    page = report(model, X, Y, training=True)
    assert "These pictures are in-sample" in page.text
    assert ("In-sample scores" in page.text) == (how == "streamed")
    assert not page.draws("held-out rows")


def test_users_text_stays_text(report):
    names = ["<script>x</script>", "_$a^$ & 価格"]
    frame = pd.DataFrame({names[0]: X[:, 0], names[1]: np.where(Y > 0, '"><i>', "]]>\x01")})
    y = pd.Series(np.where(Y > 0.5, "<b>", "$b^$"), name="<u>")
    page = report(Classifier(**TINY).fit(frame, y), frame, y, title="</title><em>", training=True)
    assert not page.tags & {"script", "i", "b", "u", "em"}
    assert {*names, "</title><em>"} <= set(page.texts)
    assert all(page.draws(words) for words in [*names, "<b>", "$b^$", '"><i>'])


def test_settings_neither_reach_the_page_nor_change(model, tmp_path):
    write_report(model, X, Y, tmp_path / "plain")
    with matplotlib.rc_context({"text.usetex": True, "text.color": "white"}):
        before = matplotlib.rcParams.copy()
        write_report(model, X, Y, tmp_path / "styled")
        assert dict.items(matplotlib.rcParams) == dict.items(before)
    assert (tmp_path / "plain").read_bytes() == (tmp_path / "styled").read_bytes()


def test_a_failure_keeps_the_old_file(model, tmp_path):
    (path := tmp_path / "report.html").write_text("old")
    with pytest.raises(ValueError, match="300 rows that were given to fit"):
        write_report(model, X[:50], Y[:50], path, training=True)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


class Quartic(Likelihood):
    def loss(self, y, mean):
        return (y - mean) ** 4

    def mean(self, mean):
        return mean


TWO = np.column_stack([X, np.linspace(0.5, 2, 300)])
CASES = {
    "classes": (Classifier(**TINY), TWO, np.digitize(Y, [-1, 1]), "the most likely class"),
    "labels": (Classifier(**TINY), X, np.column_stack([Y > 0, Y > 1]), "Actual y1"),
    "targets": (Regressor(**TINY), X, np.column_stack([Y, -Y]), "Actual y1"),
    "exposure": (Regressor(exposure=1, **TINY), TWO, np.abs(Y).round(), "y per unit of x1"),
    "only a mean": (Regressor(Quartic(), **TINY), X, Y, "Actual y"),
    "sparse": (Classifier(**TINY), sparse.csr_array(TWO * (TWO > 1)), Y > 0, "Probability of True"),
    "no usable column": (Regressor(**TINY), X * 0, Y, "Actual y"),
}


@pytest.mark.parametrize("case", CASES)
def test_each_kind_of_model_gets_its_pictures(report, case):
    estimator, table, y, words = CASES[case]
    page = report(estimator.fit(table, y), table, y, training=True)
    assert page.draws(words)
    for name, score in estimator.scores_.model.items():
        assert page.score(name) == pytest.approx([score, estimator.scores_.baseline[name]], rel=1e-3)


def test_probabilities_are_scored_like_scikit_learn(report):
    model = Classifier(**TINY).fit(X, Y > 0)
    page = report(model, -X, Y < 0)
    assert page.score("log loss")[0] == pytest.approx(
        metrics.log_loss(Y < 0, model.predict_proba(-X)), rel=1e-3
    )
