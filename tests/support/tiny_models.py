"""Random transformers small enough to compare token by token, and a tokenizer for them."""

import torch
import transformers
from tokenizers import Tokenizer, decoders, models

END = 1
TINY = {
    "vocab_size": 96,
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "initializer_range": 0.3,
    "bos_token_id": 0,
    "pad_token_id": 0,
    "eos_token_id": END,
}


def tiny(architecture="llama", seed=0, **options):
    torch.manual_seed(seed)
    config = transformers.AutoConfig.for_model(architecture, **TINY | options)
    return transformers.AutoModelForCausalLM.from_config(config).eval()


def character_tokenizer():
    """One token for each printable character."""
    vocabulary = {text: i for i, text in enumerate(["<s>", "</s>", *map(chr, range(32, 126))])}
    characters = Tokenizer(models.BPE(vocabulary, []))
    characters.decoder = decoders.Fuse()
    return transformers.PreTrainedTokenizerFast(tokenizer_object=characters, eos_token="</s>")
