"""Loading a chat model, and turning prompts into its tokens."""

import re
import sys
from functools import lru_cache
from typing import Any

import llguidance.hf
import torch
import transformers
from tqdm import tqdm

from dualjudge.errors import JudgeError
from dualjudge.llm.embedded.network import Network, SequentialNetwork, pack
from dualjudge.llm.embedded.quantization import quantize
from dualjudge.llm.embedded.resources import Placement, explaining_errors, place

# Some chat templates tell the model today's date. A verdict must not change overnight.
_FIXED_DATE = "{%- macro strftime_now(format) %}01 July 2025{% endmacro -%}"


class Model:
    """A loaded model: its network, its tokenizer, and its vocabulary for llguidance."""

    def __init__(self, name: str, placement: Placement, packed: bool) -> None:
        # Given a name, Transformers asks the Hub for each file, which takes minutes offline.
        source, revision = name if placement.downloads else placement.folder, placement.folder.name
        tokenizer: Any = transformers.AutoTokenizer.from_pretrained(source, revision=revision)
        if not tokenizer.chat_template:
            raise ValueError("it has no chat template, so it is not a chat model")
        self._tokenizer = tokenizer
        module: Any = transformers.AutoModelForCausalLM.from_pretrained(
            source, revision=revision, dtype="auto" if placement.int8 else placement.dtype
        )
        if placement.int8:
            quantize(module, placement.folder, placement.dtype)
        module.to(placement.device)
        cache_dtype = torch.bfloat16 if placement.int8 else placement.dtype
        batching = pack(module, cache_dtype) if packed else None
        self.network: Network[Any] = batching or SequentialNetwork(module)
        config = module.config.get_text_config()
        self.context_length: int | None = getattr(config, "max_position_embeddings", None)
        self.vocabulary = llguidance.hf.from_tokenizer(
            tokenizer, n_vocab=max(config.vocab_size, len(tokenizer))
        )
        added = tokenizer.added_tokens_decoder.values()
        self._control = re.compile("|".join(re.escape(t.content) for t in added if t.special))

    def encode_chat(self, prompt: str) -> list[int]:
        """The tokens of `prompt` as a user's turn, up to where the model's own turn begins."""
        return self.encode_turns([("user", prompt)])

    def encode_turns(self, said: list[tuple[str, str]]) -> list[int]:
        chat = self._tokenizer.apply_chat_template(
            [{"role": role, "content": self._escaped(text)} for role, text in said],
            chat_template=_FIXED_DATE + self._tokenizer.get_chat_template(),
            add_generation_prompt=True,
            enable_thinking=False,
            tokenize=False,
        )
        return list(self._tokenizer.encode(chat, add_special_tokens=False))

    def encode_text(self, text: str) -> list[int]:
        """The tokens of a part of the model's own turn."""
        return self.vocabulary.tokenize_str(self._escaped(text))

    def _escaped(self, text: str) -> str:
        """A zero-width space keeps a quoted "<|im_end|>" from ending the turn."""
        return self._control.sub(lambda m: m[0] and f"{m[0][0]}\u200b{m[0][1:]}", text)

    def check_fits(self, prompt_tokens: int, reply_tokens: int) -> None:
        if self.context_length and prompt_tokens + reply_tokens >= self.context_length:
            raise JudgeError(
                f"a prompt of {prompt_tokens:,} tokens leaves no room for a reply in the "
                f"{self.context_length:,} that this model can read"
            )


@lru_cache(maxsize=1)  # The jobs of a sweep share a model, and memory holds one at a time.
def load(name: str, device: str, dtype: str, packed: bool) -> Model:
    """Load a model. With `packed`, use packed attention if the model allows it."""
    # A progress bar for loading weights would garble the run's bar. Downloads keep their bars.
    hook = transformers.logging.set_tqdm_hook(lambda bar, a, kw: bar(*a, **{**kw, "disable": True}))
    try:
        with explaining_errors(name, device):
            placement = place(name, device, dtype)
            tqdm.write(placement.notice, sys.stderr)
            return Model(name, placement, packed)
    finally:
        transformers.logging.set_tqdm_hook(hook)
