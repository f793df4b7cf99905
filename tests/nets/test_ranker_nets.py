"""The rankers against their equations, computed a step at a time, and the ranking measures against brute force."""

from itertools import permutations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from made_up import ranker
from scipy.special import expit, softmax

from auditor._nets.rankers import RANKERS
from auditor._stats.ranking import ranking_quality

QUESTIONS = [[5, 9, 2], [7], [3, 4, 11, 8]]
ANSWERS = [[8, 3], [6, 5, 9, 12, 4, 20], [10]]


def by_the_equations(net, question, answer):
    """The score, and the weight on each word of the answer."""
    weights = {name: value.double().numpy() for name, value in net.state_dict().items()}
    name, table = net.architecture, weights["embedding.weight"]

    def read(ids, q=None):
        states, gates = [], []
        for way in range(net.gru.directions):
            wz, wf, wh = np.split(weights["gru.from_input"][way].T, 3)
            (uz, uf), uh = (
                np.split(weights["gru.gates_from_state"][way].T, 2),
                weights["gru.candidate_from_state"][way].T,
            )
            h, own_states, own_gates = np.zeros(len(uh)), [], []
            for x in table[ids][:: -1 if way else 1]:
                a, mz, mf = 1, 0, 0
                if q is not None and name == "iarnn-word":
                    a = expit(q @ weights["question_to_word"][0] @ x)
                if q is not None and name == "iarnn-context":
                    a = expit((weights["state_to_word"][way].T @ h + weights["question_to_word"][way].T @ q) @ x)
                if q is not None and name == "iarnn-gate":
                    mz, mf = np.split(weights["question_to_gates"][way].T @ q, 2)
                z, f = expit(wz @ (a * x) + uz @ h + mz), expit(wf @ (a * x) + uf @ h + mf)
                h = (1 - z) * h + z * np.tanh(wh @ (a * x) + uh @ (f * h))
                own_states.append(h)
                own_gates.append(z.mean() if name == "iarnn-gate" else a)
            states.append(np.array(own_states)[:: -1 if way else 1])
            gates.append(np.array(own_gates)[:: -1 if way else 1])
        return np.hstack(states), np.mean(gates, axis=0)

    q = read(question)[0].mean(0)
    states, shown = read(answer, q)
    vector = states.mean(0)
    if name == "oarnn":
        inner = [np.tanh(weights["from_state.weight"] @ h + weights["from_question.weight"] @ q) for h in states]
        shown = softmax(np.array(inner) @ weights["attention.weight"][0])
        vector = shown @ states
    if net.settings.similarity == "gesd":
        return expit(q @ vector + 1) / (1 + np.linalg.norm(q - vector)), shown
    return q @ vector / np.linalg.norm(q) / np.linalg.norm(vector), shown


def padded(texts, extra):
    """With real words in the padding, so that a leak would show."""
    width = max(map(len, texts)) + extra
    ids = torch.tensor([text + [17] * (width - len(text)) for text in texts])
    return ids, torch.tensor([[at < len(text) for at in range(width)] for text in texts])


@pytest.mark.parametrize("architecture", RANKERS)
@pytest.mark.parametrize("settings", [{}, {"one_direction": True, "similarity": "gesd"}], ids=["plain", "other"])
def test_the_forward_pass_follows_the_equations_at_any_padding(architecture, settings):
    net = ranker(architecture, **settings)
    expected = [by_the_equations(net, *pair) for pair in zip(QUESTIONS, ANSWERS, strict=True)]
    alone = [net(torch.tensor([q]), torch.tensor([a])).item() for q, a in zip(QUESTIONS, ANSWERS, strict=True)]
    assert alone == pytest.approx([score for score, _ in expected], abs=1e-5)
    for extra in (0, 3):
        (questions, asked), (answers, answered) = padded(QUESTIONS, extra), padded(ANSWERS, extra)
        assert net(questions, answers, asked, answered).tolist() == pytest.approx(alone, abs=1e-5)
        vectors = net.questions(questions, asked)
        found = net.answers(net.embedding(answers), vectors, answered)
        for row, (_, shown) in enumerate(expected if architecture != "gru" else ()):
            assert found.weights[row].mean(0)[: len(shown)].tolist() == pytest.approx(shown, abs=1e-5)
        forced = net.answers(net.embedding(answers), vectors, answered, found.weights)
        assert torch.allclose(forced.vectors, found.vectors, atol=1e-6)


def test_the_occam_penalty_is_the_summed_gates_at_the_questions_price():
    net = ranker("iarnn-context", occam=True)
    net.occam.weight.copy_(torch.eye(10)[:1])
    vectors = torch.zeros(2, 10).index_fill(1, torch.tensor([0]), 1) * torch.tensor([[0.5], [-1.0]])
    gates, present = torch.tensor([[[0.2, 0.4, 0.9], [0.4, 0.6, 0.9]]] * 2), torch.tensor([[True, True, False]] * 2)
    assert net.occam_penalty(vectors, gates, present).tolist() == pytest.approx([0.5 * 0.8, 0.05 * 0.8])


def over_every_order(scores, right):
    results = []
    for order in permutations(range(len(scores))):
        ranked = [right[at] for at in sorted(order, key=lambda at: -scores[at])]
        ranks = [rank for rank, is_right in enumerate(ranked, 1) if is_right]
        results.append((np.mean([found / rank for found, rank in enumerate(ranks, 1)]), 1 / ranks[0], ranked[0]))
    return np.mean(results, axis=0)


@given(st.lists(st.tuples(st.integers(0, 3), st.booleans()), max_size=5), st.integers(0, 3))
def test_ranking_measures_equal_their_mean_over_every_way_to_break_the_ties(others, score_of_a_right_one):
    scores, right = (np.array(column) for column in zip((score_of_a_right_one, True), *others, strict=True))
    assert ranking_quality(scores, right) == pytest.approx(over_every_order(scores, right))
