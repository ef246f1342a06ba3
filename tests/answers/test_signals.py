import numpy as np
import pytest

import deadreckon as dr
from deadreckon import answers


@pytest.mark.parametrize(
    ("answer", "gold", "right"),
    [
        ("16 - 3 = 13 eggs.\n#### 1,300", "1300", True),
        ("So it is $\\boxed{\\frac{1}{2}}$.", "0.5", True),
        ("She has 18 left, so she makes 36.", "18", False),
        ("The answer is -4.", "4", False),
        ("It rose by 180.", "18", False),
        ("Seven", "7", True),
        ("There are seven of them.", "7", True),
        ("<think>It may be 3.</think>4", "4", True),
        ("It ended in 1945, after 6 years.", "1945", True),
        ("July 4th, 1776", "4 July 1776", True),
        ("July 5th, 1776", "1776-07-04", False),
        ("7 April 1776", "1776-07-04", False),
        ("(b) Paris", "B", True),
        ("B. Paris", "B", True),
        ("The answer is C.", "B", False),
        ("A dog", "A", False),
        ("I think so", "I", False),
        ("Answer: B\nExplanation: Paris is the capital.", "B", True),
        ("The correct option is A, as it is round.", "A", True),
        ("**B** Paris", "B", True),
        ("The answer is 42.\n\nTell me if you have 1 more.", "42", True),
        ("5 million", "5", False),
        ("1.5 million", "1,500,000", True),
        ("non-toxic", "toxic", False),
        ("entailment", "not entailment", False),
        ("top_up_failed", "top_up_reverted", False),
        ("World War I", "World War II", False),
        ("Vitamin C", "Vitamin A", False),
        ("It is vitamin A.", "Vitamin A", True),
        (r"\boxed{-\sqrt{2}}", r"\sqrt{2}", False),
        ("So it is $x^2 + 1$.", "x^2+1", True),
        ("(2,3)", "(3,2)", False),
        ("C#", "C++", False),
        ("It is in São Paulo.", ["Rio", "sao paulo"], True),
        ("John Adams", "John Smith", False),
        ("Parisian", "Paris", False),
        ("", "Paris", False),
        ("首都は東京です", "東京", True),
    ],
)
def test_grading(answer, gold, right):
    assert answers.grade(answer, gold) is right


def test_an_options_text_stands_for_its_letter():
    row = {"prompt": "Which is the capital?\nA. Lyon\nB. Paris", "gold": "B"}
    replies = ["It is Paris.", "It is Lyon.", "Lyon or Paris."]
    assert answers.outputs(row | {"answer": reply} for reply in replies).labels.tolist() == [1, 0, 0]


def test_token_signals():
    found = answers.token_signals(np.log([0.5, 0.8, 0.9]), np.log([[0.5, 0.5], [0.8, 0.1], [0.9, 0.1]]))
    wanted = {"logprob_sum": -1.021651, "logprob_mean": -0.340550, "logprob_min": -0.693147, "token_margin": 0.5}
    wanted |= {"logprob_first": -0.693147, "first_token_entropy": 0.693147}
    assert {name: found[name] for name in wanted} == pytest.approx(wanted, abs=1e-6)
    assert answers.token_signals([]) == {}


def test_option_signals_add_spellings_and_follow_the_given_answer():
    options = dict(zip(["A", " A", "B", "C"], np.log([0.5, 0.1, 0.2, 0.1]), strict=True))
    assert list(answers.option_signals(options).values()) == pytest.approx([2 / 3, 4 / 9, 0.848686], abs=1e-6)
    assert answers.option_signals(options, "Answer: B")["option_probability"] == pytest.approx(2 / 9)
    assert answers.p_true({"maybe": -0.1}) is None


def test_worked_solutions_agree_by_their_final_answers():
    assert answers.agreement("2 + 2 = 4\nA: 4", ["2 + 2 = 4\nA: 5", "Twice two.\nA: 4.0"]) == 0.5


def test_semantic_entropy():
    assert answers.semantic_entropy(["cat", "dog", "eel"]) == pytest.approx(np.log(3))
    assert answers.semantic_entropy(["cat", "a cat", "dog"], logprobs=np.log([0.1, 0.1, 0.2])) == pytest.approx(
        np.log(2)
    )
    assert answers.semantic_entropy(["cat", "dog"], same=lambda *_: True) == 0


def test_inverse_entropy():
    assert answers.inverse_entropy(np.eye(4), np.eye(4)) == 0
    questions, said = np.random.default_rng(0).normal(size=(2, 5, 8))
    steps = [np.abs(np.corrcoef(np.hstack([x, -x]))) for x in (said, questions)]
    returns = np.diag((steps[0] / steps[0].sum(1, keepdims=True)) @ (steps[1] / steps[1].sum(1, keepdims=True)))
    assert answers.inverse_entropy(questions, said) == pytest.approx(-(returns * np.log(returns)).sum())


def test_support():
    found = answers.support_signals("It is red. It has 9 legs.", "It is red and it has wings.")
    assert (found["support_worst_sentence"], found["unsupported_words"], found["unsupported_numbers"]) == (0.5, 2, 1)
    assert answers.sentences("1. Open it.\n2. It costs 3.50 in all. Pay.") == [
        "1. Open it.",
        "2. It costs 3.50 in all.",
        "Pay.",
    ]


@pytest.mark.parametrize("by_sentence", [True, False])
def test_conformal_factuality_keeps_its_promise(by_sentence):
    rng = np.random.default_rng(0)

    def rows(count):
        scores = rng.random((count, 3))
        true = rng.random((count, 3)) < scores**0.3
        texts = [" ".join("Yes." if right else "No." for right in row) for row in true]
        labels = [{"sentence_correct": row.tolist()} if by_sentence else {"correct": bool(row.all())} for row in true]
        each = zip(texts, scores.tolist(), labels, strict=True)
        return answers.outputs({"answer": text, "sentence_scores": s, **label} for text, s, label in each)

    kept = [text for _ in range(60) for text in dr.conformal.Factuality().fit(rows(49)).predict(rows(30))]
    assert 0.88 <= np.mean(["No." not in text for text in kept]) <= (0.93 if by_sentence else 1)
    assert np.mean([bool(text) for text in kept]) > 0.1
    assert set(dr.conformal.Factuality().fit(rows(5)).predict(rows(5))) == {""}


def test_apricot_targets_are_cluster_accuracies():
    from deadreckon.models._apricot import cluster_targets

    points = np.array([[0, 0], [0, 0.1], [0.1, 0], [5, 5], [5, 5.1], [5.1, 5], [-40, 60], [70, -50]])
    assert cluster_targets(points, np.array([1, 1, 0, 0, 0, 0, 1, 0.0])) == pytest.approx([2 / 3] * 3 + [0, 0, 0, 1, 0])
