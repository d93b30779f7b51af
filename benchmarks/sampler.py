"""The embedded sampler over several turns, against transformers' `generate`, batched, once a turn."""

import random
import time
from functools import partial

import torch
from measuring import report
from transformers import AutoModelForCausalLM

from leanagentrl.inference.precision import compute_type
from leanagentrl.inference.sampler import Sampler
from leanagentrl.inference.wire import CompletionRequest

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Groups, episodes in each, turns, and the tokens of a prompt, a reply and a command's output.
SHAPES = {"short": (3, 8, 3, 64, 8, 2), "long": (2, 4, 6, 384, 32, 64)}


def play(turn, groups, episodes, turns, prompt, reply, output):
    """Every reply is as long as every other, so `generate` pads nothing and waits for no row."""
    rng = random.Random(0)
    prompts = [rng.choices(range(1000, 9000), k=prompt) for _ in range(groups)]
    histories = [list(each) for each in prompts for _ in range(episodes)]
    started = time.perf_counter()
    for _ in range(turns):
        for history, tokens in zip(histories, turn(histories, reply), strict=True):
            assert len(tokens) == reply
            history += tokens + rng.choices(range(1000, 9000), k=output)
    return len(histories) * turns * reply / (time.perf_counter() - started)


def by_sampler(sampler, histories, reply):
    rows = [sampler.submit(CompletionRequest(list(history), reply)) for history in histories]
    while sampler.is_busy:
        sampler.step()
    return [row.reply for row in rows]


def by_generate(model, histories, reply):
    tokens = torch.tensor(histories, device=model.device)
    settings = {"do_sample": True, "top_k": 0, "max_new_tokens": reply, "min_new_tokens": reply}
    return model.generate(tokens, attention_mask=torch.ones_like(tokens), **settings)[:, -reply:].tolist()


def main():
    sampler = Sampler(MODEL, None, seed=0)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=compute_type(None, device)).to(device)
    ways = [partial(by_sampler, sampler), partial(by_generate, model)]
    for way in ways:
        way([[1, 2, 3]] * 2, 2)
    for name, shape in SHAPES.items():
        ours, baseline = (play(way, *shape) for way in ways)
        report(
            f"sampled tokens a second in {name} episodes, against generate",
            ours,
            baseline,
            ours / baseline,
            2,
        )


if __name__ == "__main__":
    main()
