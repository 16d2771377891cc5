"""Saves a tiny SmolVLA, whose vision-language model has two layers and a tokenizer of single letters."""

import string


def save_tiny_vlm(folder):
    from tokenizers import Tokenizer, models
    from transformers import (
        PreTrainedTokenizerFast,
        SmolVLMConfig,
        SmolVLMImageProcessor,
        SmolVLMProcessor,
        SmolVLMVideoProcessor,
    )

    marks = {"fake_image_token": "<around>", "global_image_token": "<global>", "image_token": "<image>"}
    words = ["<pad>", "<unk>", *marks.values(), *string.printable]
    letters = Tokenizer(models.BPE({word: number for number, word in enumerate(words)}, [], unk_token="<unk>"))
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=letters, pad_token="<pad>", extra_special_tokens=marks)
    SmolVLMProcessor(SmolVLMImageProcessor(), tokenizer, SmolVLMVideoProcessor()).save_pretrained(folder)
    layers = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    text = {**layers, "model_type": "llama", "num_key_value_heads": 1, "head_dim": 16, "vocab_size": len(words)}
    vision = {**layers, "image_size": 32, "patch_size": 8}
    config = SmolVLMConfig(
        text_config={**text, "pad_token_id": 0}, vision_config=vision, pad_token_id=0, image_token_id=4
    )
    config.save_pretrained(folder)


def save_tiny_smolvla(folder):
    from perf.checkpoints import save_checkpoint

    save_tiny_vlm(folder / "vlm")
    save_checkpoint(folder / "policy", "pusht", "smolvla", vlm_model_name=str(folder / "vlm"))
