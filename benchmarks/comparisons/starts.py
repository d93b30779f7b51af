"""The model that all arms of a contest start from: random weights, and then imitation of flawed play."""

import json
from pathlib import Path

import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

from benchmarks.comparisons.contests import Contest
from benchmarks.comparisons.jobs import job_spec, larl

_FLAWED_PLAY = ("--mistakes", 0.5, "--updates", 40, "--learning-rate", 2e-4)
_SHAPE = {"hidden_size": 64, "intermediate_size": 192, "num_hidden_layers": 4, "num_attention_heads": 4}
_MARKS = (*".XOF01234", "1*", "2*", "3*", "4*")
_GAME_WORDS = (*"234XO", "reveal", "flag", *(f"{cell}:{mark}" for cell in range(1, 17) for mark in _MARKS))
_REPLIES = """{% for each in messages if each.role == 'assistant' %} $ {{ each.content }} <end>{% endfor %}\
{% if add_generation_prompt %} ${% endif %}"""


def warm_model(contest: Contest, folder: Path) -> Path:
    """A game is first learnt from the oracle, since so small a model finds no pattern in flawed play."""
    if (warm := folder / "warm").exists():
        return warm
    folder.mkdir(parents=True, exist_ok=True)
    pace = ("--updates", contest.imitation_updates, "--learning-rate", 1.5e-3)
    if contest.family:
        chats, file = list(contest.family.demonstrations()), folder / "demonstrations.jsonl"
        file.write_text("".join(json.dumps({"messages": chat}) + "\n" for chat in chats))
        words = {word.strip(",") for chat in chats for each in chat for word in each["content"].split()}
        blank = _random_model(words, contest.shown, folder / "random")
        return _imitate(contest, blank, warm, *pace, "--demonstrations", file)
    blank = _random_model(set(_GAME_WORDS), contest.shown, folder / "random")
    skilled = _imitate(contest, blank, folder / "skilled", *pace)
    return _imitate(contest, skilled, warm, *_FLAWED_PLAY)


def _imitate(contest: Contest, model: Path, output: Path, *options: object) -> Path:
    if not output.exists():
        spec = job_spec(contest, contest.arms[0], output.parent, model)
        larl("warm-start", spec, output, "--output", output, "--batch-size", 64, *options)
    return output


def _random_model(words: set[str], shown: str, folder: Path) -> Path:
    vocabulary = {word: index for index, word in enumerate(["?", "<end>", "$", "0", "1", *sorted(words)])}
    backend = Tokenizer(models.WordLevel(vocabulary, "?"))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    template = "{% set prompt = messages[0].content %}" + shown + _REPLIES
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="<end>", chat_template=template)
    torch.manual_seed(0)
    config = LlamaConfig(vocab_size=len(vocabulary), bos_token_id=None, eos_token_id=1, **_SHAPE)
    LlamaForCausalLM(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
