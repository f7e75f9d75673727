import pytest
import statsmodels.formula.api as smf
from helpers import audit, rules
from public_data import load


def replicate(**reported):
    formula = "hrsemp ~ grant + lemploy | fcode + year"
    return audit(
        load("jtrain"),
        formula,
        treatment="grant",
        cluster="fcode",
        diagnostics=[],
        reported=reported,
    )


@pytest.mark.parametrize(
    ("estimate", "status"),
    [
        ("34.04***", "matches"),
        ("34.0", "matches"),
        (34, "matches"),
        ("34.00", "differs"),
        ("−34.04", "differs"),
    ],
)
def test_the_printed_precision_decides(estimate, status):
    model = replicate(estimate=estimate, se="(3.42)", n="386")
    assert model["replication"]["status"] == status
    assert rules(model, "error") == ["not_reproduced"] * (status == "differs")


@pytest.mark.parametrize(
    ("se", "n", "convention"),
    [
        ("2.420", 386, "classical (iid) errors"),
        ("3.073", 386, "HC1 errors"),
        ("3.4200", 390, "singletons kept"),
        ("9.999", 386, None),
    ],
)
def test_the_convention_that_would_match_is_named(se, n, convention):
    assert replicate(estimate="34.04", se=se, n=n)["replication"]["would_match"] == convention


def test_areg():
    """areg counts every absorbed level, as explicit dummies do, and keeps singletons."""
    used = load("jtrain").dropna(subset=["hrsemp", "lemploy"])
    fit = smf.ols("hrsemp ~ grant + lemploy + C(year) + C(fcode)", used).fit(
        cov_type="cluster", cov_kwds={"groups": used.fcode}
    )
    model = replicate(se=f"{fit.bse['grant']:.4f}", n=390)
    assert (
        model["replication"]["would_match"]
        == "singletons kept and the small-sample rule of Stata's areg"
    )
    assert rules(model, "error") == []


def test_xtreg():
    """xtreg, fe counts the year dummies even when years are a clustering."""
    frame = load("castle").astype(float)
    frame["both"] = (frame.sid // 10) * 100 + frame.year
    fit = smf.ols("l_homicide ~ post + C(year) + C(sid)", frame).fit(
        cov_type="cluster", cov_kwds={"groups": frame.both}
    )
    se = fit.bse["post"] * ((550 - 61) / (550 - 12)) ** 0.5
    model = audit(
        frame,
        "l_homicide ~ post | sid + year",
        treatment="post",
        cluster="both",
        reported={"se": f"{se:.6f}"},
    )
    assert "xtreg" in model["replication"]["would_match"]
