"""Well-known models train with no finding. Their weights are random."""

import pytest
from training import assert_clean

import warplog

torch = pytest.importorskip("torch")
STEPS = 12


def language_model(kind, attention, **sizes):
    transformers = pytest.importorskip("transformers")
    config = transformers.AutoConfig.for_model(kind, vocab_size=512, **sizes)
    makers = {"bert": "AutoModelForMaskedLM", "t5": "AutoModelForSeq2SeqLM"}
    maker = getattr(transformers, makers.get(kind, "AutoModelForCausalLM"))
    model = maker.from_config(config, attn_implementation=attention)

    def loss(device):
        tokens = torch.randint(512, (4, 24), device=device)
        kept = torch.arange(24, device=device) < torch.tensor([[24], [20], [9], [1]], device=device)
        labels = tokens.masked_fill(~kept, -100)
        return model(input_ids=tokens, attention_mask=kept.long(), labels=labels).loss

    return model, loss


def image_model(make):
    model = make(pytest.importorskip("torchvision").models)

    def loss(device):
        logits = model(torch.randn(4, 3, 64, 64, device=device))
        return torch.nn.functional.cross_entropy(logits, torch.randint(10, (4,), device=device))

    return model, loss


LAYERS = {"num_hidden_layers": 2, "hidden_size": 64, "num_attention_heads": 4}
MODELS = {
    "gpt2": lambda: language_model("gpt2", "eager", **LAYERS),
    "llama": lambda: language_model("llama", "sdpa", intermediate_size=128, **LAYERS),
    "bert": lambda: language_model("bert", "sdpa", intermediate_size=128, **LAYERS),
    "t5": lambda: language_model("t5", "eager", d_ff=128, decoder_start_token_id=0, **LAYERS),
    "resnet": lambda: image_model(lambda models: models.resnet18(num_classes=10)),
    "vit": lambda: image_model(lambda models: models.VisionTransformer(64, 16, 2, 4, 64, 128)),
}


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("name", MODELS)
def test_it_trains_clean(device, name, dtype):
    if name == "resnet" and device == "cpu":
        pytest.skip("convolutions in half precision take minutes on a CPU")
    torch.manual_seed(0)
    model, loss = MODELS[name]()
    optimizer = torch.optim.AdamW(model.to(device).train().parameters(), 1e-4)
    scaler = torch.amp.GradScaler(device, 2.0**20, enabled=dtype == torch.float16)
    with warplog.trace("run.wlog"):
        for _ in range(STEPS):
            optimizer.zero_grad()
            with torch.autocast(device, dtype):
                scaled = scaler.scale(loss(device))
            scaled.backward()
            scaler.unscale_(optimizer)
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
            scaler.step(optimizer)
            scaler.update()
    assert assert_clean().coverage["skipped_steps"] < STEPS
