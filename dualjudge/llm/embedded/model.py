"""A causal language model as a function from tokens to the odds of the next one."""

import copy
import inspect
import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile
from typing import Any

import llguidance.hf
import numpy as np
import torch
import transformers

from dualjudge.errors import InputError, JudgeError


class Model:
    """The network, its tokenizer, and that tokenizer as the grammar engine sees it."""

    def __init__(self, name: str, device: str, dtype: str) -> None:
        place = _best_device() if device == "auto" else torch.device(device)
        tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name)
        if not tokenizer.chat_template:
            raise ValueError("it has no chat template, so it is not a chat model")
        network: Any = transformers.AutoModelForCausalLM.from_pretrained(
            name, dtype=_best_dtype(place) if dtype == "auto" else getattr(torch, dtype)
        )
        self._tokenizer = tokenizer
        self._network = network.to(place)
        config = network.config.get_text_config()
        self.context_length: int | None = getattr(config, "max_position_embeddings", None)
        self.vocabulary = llguidance.hf.from_tokenizer(
            tokenizer, n_vocab=max(config.vocab_size, len(tokenizer))
        )
        # Transformers renamed this argument during version 5.
        renamed = "cache" in inspect.signature(network.forward).parameters
        self._cache_name = "cache" if renamed else "past_key_values"
        added = tokenizer.added_tokens_decoder.values()
        self._control = re.compile("|".join(re.escape(t.content) for t in added if t.special))

    def encode_chat(self, prompt: str) -> list[int]:
        """The tokens of `prompt` as a user's turn, up to where the model's own turn begins."""
        # A zero-width space keeps a quoted "<|im_end|>" from ending the turn.
        inert = self._control.sub(lambda m: m[0] and f"{m[0][0]}\u200b{m[0][1:]}", prompt)
        chat = self._tokenizer.apply_chat_template(
            [{"role": "user", "content": inert}],
            add_generation_prompt=True,
            enable_thinking=False,
            tokenize=False,
        )
        return list(self._tokenizer.encode(chat, add_special_tokens=False))

    def check_room(self, prompt_tokens: int, reply_tokens: int) -> None:
        if self.context_length and prompt_tokens + reply_tokens >= self.context_length:
            raise JudgeError(
                f"a prompt of {prompt_tokens:,} tokens leaves no room for a reply in the "
                f"{self.context_length:,} that this model can read"
            )

    @torch.inference_mode()
    def forward(self, tokens: Sequence[int], cache: object) -> tuple[torch.Tensor, object]:
        """Read `tokens` after what `cache` holds. Returns next-token log odds and the cache."""
        output = self._network(
            torch.tensor([tokens], device=self._network.device),
            use_cache=True,
            logits_to_keep=1,
            **{self._cache_name: cache},
        )
        log_probs = output.logits[0, -1].float().log_softmax(dim=-1).cpu()
        return log_probs, getattr(output, self._cache_name)


class Context:
    """A growing text. The model reads new tokens only when asked what follows, and all at once."""

    def __init__(self, model: Model, tokens: Sequence[int]) -> None:
        self._model = model
        self._unread = list(tokens)
        self._cache: object = None
        self._log_probs = torch.empty(0)

    def extend(self, tokens: Sequence[int]) -> None:
        self._unread += tokens

    def log_probs(self) -> torch.Tensor:
        """The log probability of each token coming next."""
        if self._unread:
            self._log_probs, self._cache = self._model.forward(self._unread, self._cache)
            self._unread = []
        return self._log_probs

    def odds_of(self, spellings: Sequence[Sequence[int]]) -> list[float]:
        """How likely the text is to go on with each, up to a factor. The text stays as it is.

        "1" gets none of what belongs to "10".
        """
        logs = np.array(self.log_probs_of(spellings))
        if not np.isfinite(logs.max()):
            raise JudgeError("the model's probabilities overflowed: try provider.dtype=float32")
        starts = np.exp(logs - logs.max())
        extends = np.array([[a != b and b[: len(a)] == a for b in spellings] for a in spellings])
        return list(np.maximum(starts - extends @ starts, 0))

    def log_probs_of(self, spellings: Sequence[Sequence[int]]) -> list[float]:
        """The log probability of going on with each. Tokens that they share are read once."""
        logs = [float(self.log_probs()[spelling[0]]) for spelling in spellings]
        for first in {spelling[0] for spelling in spellings if len(spelling) > 1}:
            branch = Context(self._model, [first])
            branch._cache = copy.deepcopy(
                self._cache
            )  # Not every kind of cache can be rolled back.
            places = [i for i, s in enumerate(spellings) if s[0] == first and len(s) > 1]
            rests = branch.log_probs_of([spellings[i][1:] for i in places])
            for place, rest in zip(places, rests, strict=True):
                logs[place] += rest
        return logs


def split_shared(spellings: list[list[int]]) -> tuple[list[int], list[list[int]]]:
    """The tokens that they all begin with, and the rest of each."""
    columns = zip(*spellings, strict=False)
    shared = [column[0] for column in takewhile(lambda c: len(set(c)) == 1, columns)]
    return shared, [spelling[len(shared) :] for spelling in spellings]


@lru_cache(maxsize=1)  # The jobs of a sweep share a model, and memory holds one at a time.
def load(name: str, device: str, dtype: str) -> Model:
    # A bar for loading weights would break the run's own. Downloads keep theirs.
    hook = transformers.logging.set_tqdm_hook(lambda bar, a, kw: bar(*a, **{**kw, "disable": True}))
    try:
        return Model(name, device, dtype)
    except Exception as error:  # A missing device alone is any of four kinds of error.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"Can't load {name} on provider.device={device}: {cause}") from error
    finally:
        transformers.logging.set_tqdm_hook(hook)


def _best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def _best_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it. Emulated, it is far slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.bfloat16 if native else torch.float32
