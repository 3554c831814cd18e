"""A training step of a GPT-2-sized model under `logdump trace`, beside blocking launches."""

import os
import subprocess
import sys
import tempfile
import time

import table


def step_ms() -> float:
    import torch
    from torch import nn

    width, words, batch, length = 768, 50304, 8, 1024
    with torch.device("cuda"):
        block = nn.TransformerEncoderLayer(
            width, 12, 4 * width, dropout=0, activation="gelu", batch_first=True, norm_first=True
        )
        blocks = nn.TransformerEncoder(block, 12, nn.LayerNorm(width), enable_nested_tensor=False)
        embed = nn.Embedding(words, width)
        tokens = torch.randint(words, (batch, length))
        mask = nn.Transformer.generate_square_subsequent_mask(length)
    optimizer = torch.optim.AdamW([*blocks.parameters(), *embed.parameters()])

    def time_steps(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            with torch.autocast("cuda", torch.bfloat16):
                logits = blocks(embed(tokens), mask, is_causal=True) @ embed.weight.T
                loss = nn.functional.cross_entropy(logits.view(-1, words), tokens.view(-1))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        torch.cuda.synchronize()
        return 1e3 * (time.perf_counter() - start) / count

    time_steps(3)
    return min(time_steps(5) for _ in range(3))


def measure(*tool: str) -> float:
    command = [*tool, sys.executable, __file__, "--step"]
    run = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True)
    return float(run.stdout.split()[0])


def main() -> None:
    table.need_torch_on_gpu()
    table.begin()
    plain, blocking = measure(), measure("env", "CUDA_LAUNCH_BLOCKING=1")
    with tempfile.TemporaryDirectory() as folder:
        log = os.path.join(folder, "run.wlog")
        traced = measure("logdump", "trace", "--values", "off", "-o", log, "--")
    table.row("a GPT-2-sized step, launches only", "ms", traced, "untraced", plain)
    table.row("a GPT-2-sized step, launches only", "ms", traced, "CUDA_LAUNCH_BLOCKING", blocking)


if __name__ == "__main__":
    if "--step" in sys.argv:
        print(step_ms(), flush=True)
    else:
        main()
