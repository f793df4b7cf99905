"""How the built-in measures and methods are worked out, for a reader who has no manual. See `Nouns.fill`."""

_SIZES = "(the top 5% to 50%)"
_TAU = "Kendall's tau: 1 is the same order, 0 no relation, and -1 the reverse."
_ENDS = "The evidence is how much hiding each {unit} changes the output."

OF_MEASURES = {
    "erasure.win_hiding": f"The {{units}} that the heatmap scores highest are hidden {_SIZES}, and then as many random "
    "ones. The heatmap wins if its own change the prediction more. A useless heatmap wins half of the time.",
    "erasure.win_keeping": f"All is hidden but the {{units}} that the heatmap scores highest {_SIZES}, and then all "
    "but as many random ones. The heatmap wins if its own hold the prediction better. Chance is one half.",
    "erasure.win_rate": "The mean of the wins on hiding and the wins on keeping. A useless heatmap gets 0.50.",
    "erasure.shown": "Where hiding one {unit}, or a few together, overturns the prediction, those are its cause. The "
    "heatmap shows a cause if it gives it at least a quarter of its top score, and more than most idle {units}.",
    "erasure.stands_out": "Where hiding a few {units} overturns the prediction, the heatmap must at least score them "
    "above the median of the idle ones, whose hiding does little.",
    "erasure.decided": "Hiding five {units} or fewer overturns the prediction.",
    "erasure.reacts": "Where no hiding moves the prediction, no heatmap can be told from another. The verdict speaks "
    "only for the examples that react.",
    "erasure.comprehensiveness": "How far the prediction falls when the heatmap's top {units} are hidden.",
    "erasure.sufficiency": "How far the prediction falls when only the heatmap's top {units} are kept.",
    "erasure.gain": "How much more the prediction falls on hiding the heatmap's top {units} than random ones, and how "
    "much less on keeping them, averaged. A useless heatmap gets 0. Methods are ranked by it.",
    "permutation.moved": "The attention weights are shuffled among the {units}. If the model relies on them, that "
    "moves the output at least half as much as hiding the top {units} does.",
    "permutation.tvd": "How much of the output's probability moves when the weights are shuffled (total variation "
    "distance, or TVD). Near 0, the model ignores its attention.",
    "permutation.uniform_tvd": "How much of the output's probability moves when every {unit} gets the same weight.",
    "agreement.tau_gradient": f"Attention's order of the {{units}} against that of the gradients, by {_TAU}",
    "agreement.tau_loo": f"Attention's order of the {{units}} against what hiding each one does, by {_TAU}",
    "agreement.tau_gradient_loo": f"How well two other methods agree with each other, as a yardstick, by {_TAU}",
    "adversarial.jsd": "How far the weights can be moved while the output stays within 0.01 (Jensen-Shannon "
    "divergence, or JSD). At 0 no other heatmap will do, and at 0.69 an opposite one will.",
    "adversarial.tvd": "How much of the output's probability moves under the furthest heatmap that was found.",
    "adversarial.searched": "The furthest heatmap could not be worked out exactly, so a further one may exist.",
    "slices.lowest": "The measures must also hold for each predicted class, each range of length and any groups that "
    "were asked for. A bar that the mean of all the records must reach is reported here too.",
    "citations.faithful": "The cited documents are hidden, and then shown alone. A statement passes if they exist, it "
    "needs them, they are enough for it, no other document decides it, and at least half of them bear on it.",
    "calibration.ece": "Predictions are grouped by their probability. This is the mean gap between a group's "
    "probability and how often it comes true (ECE). It is about the model, not a heatmap.",
}
OF_CHECKS = {  # for their measures that have no words of their own
    "agreement": "It compares attention's order of the {units} with another method's.",
    "position": f"It compares where in the input the attention lies with where the evidence does. {_ENDS}",
    "plausibility": "It compares the heatmap with {units} that people marked. That is not faithfulness.",
    "completeness": "The scores of integrated gradients should add up to the change in the output from a blank input.",
    "regression": "The same examples are compared, one by one, with the report of the last release.",
    "stability": "The method is run again with other random draws, and the two heatmaps are compared.",
    "calibration": "It compares the model's probabilities with the labels. It is about the model, not a heatmap.",
    "abstention": "The model is allowed to pass over the cases that it is least sure of, and the rest are scored.",
    "ranking": "Each question's candidates are ordered by the model's score. 1 means that the right ones come first.",
    "citations": "Documents are hidden whole, to see how much less likely the model is to write the statement.",
    "memory": "All the sources are hidden. A statement that is still about as likely did not come from them.",
    "invariance": "Words that were listed as irrelevant are edited in the texts, and the model is run again.",
    "answers": "The model's answer is compared with the nearest given one, without case, punctuation or articles.",
}
OF_METHODS = {
    "attention": (
        "Attention",
        "The model's weights on the {units}: in a transformer, the last layer's; in a generator, all layers'.",
    ),
    "rollout": ("Attention rollout", "The attention of every layer, multiplied through."),
    "attention-gradient": ("Attention times gradient", "Each weight times its effect on the output, in every layer."),
    "gradient": ("Gradient times input", "How the output would move if each of the {units} were a little stronger."),
    "gradient-norm": ("Size of the gradient", "How sensitive the output is to each of the {units}, either way."),
    "integrated-gradients": ("Integrated gradients", "Gradients added up on the way from a blank input to this one."),
    "loo": ("Leave-one-out", "Each of the {units} is hidden in turn. Its score is how far the prediction falls."),
    "shap": ("Shapley values", "What each of the {units} adds to the prediction, averaged over sets of the others."),
    "keep-one": ("Keep-one", "Each of the {units} is shown alone. Its score is how far the prediction rises."),
    "context-cite": ("ContextCite", "Random sets of {units} are hidden, and a linear fit shares out the effect."),
    "citations": ("The answer's own citations", "The {units} of a cited document score 1, and the others 0."),
    "fitted": ("A fitted heatmap", "Learnt from the model's inner states, to foretell what hiding {units} does."),
    "random": ("Random scores", "A control, which shows what chance looks like."),
    "rarity": ("Rarity", "The rarest {units} score highest."),
}
