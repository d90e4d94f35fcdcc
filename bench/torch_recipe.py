"""The published recipe for topic masks in PyTorch, as the peer of bench/cpp/topic_gradient.cpp.

python bench/torch_recipe.py [cuda]
"""

import sys
import time

import torch


def make_step(loadings, n_masks, geometric=True, iterations=50, shape=0.1, rate=0.1):
    """A function that takes one step, and the logits that it moves."""
    n_columns, n_topics = loadings.shape
    logits = torch.randn(n_masks, n_columns, device=loadings.device)
    logits.grad = torch.zeros_like(logits)
    on_gpu = loadings.is_cuda
    adam = torch.optim.Adam([logits], 0.1, maximize=True, fused=True, capturable=on_gpu)
    shapes = torch.full((n_columns, n_topics), shape, device=loadings.device)

    def gradient(logits, amounts, rates, counts, response):
        scales = 1 / (rate + response.sum(0))
        weights = torch.full_like(amounts, shape / rate)
        for _ in range(iterations):
            alpha = shape + weights * ((counts / (weights @ response.T + 1e-12)) @ response)
            weights = (alpha.digamma().exp() if geometric else alpha) * scales
        log_ratios = (rates / ((alpha * scales) @ response.T + 1e-12)).log()
        masks = logits.sigmoid()
        return (log_ratios.T @ amounts) @ loadings.T * masks * (1 - masks) / n_columns

    if on_gpu:
        gradient = torch.compile(gradient)

    def step():
        response = logits.sigmoid() @ loadings
        amounts = torch._standard_gamma(shapes) / rate
        rates = amounts @ response.T + 1e-12
        logits.grad.copy_(gradient(logits, amounts, rates, torch.poisson(rates), response))
        adam.step()

    return step, logits


def main():
    device = sys.argv[1] if len(sys.argv) > 1 else "cpu"
    torch.backends.cuda.matmul.allow_tf32 = True
    loadings = torch.distributions.Dirichlet(torch.full((8052,), 0.1)).sample((100,)).T.to(device)
    for geometric in (False, True):
        step, logits = make_step(loadings.contiguous(), 150, geometric)
        step()
        if device == "cuda":
            step()
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                step()
            step = graph.replay
        n_steps = 300 if device == "cuda" else 3
        logits.sum().item()
        start = time.perf_counter()
        for _ in range(n_steps):
            step()
        logits.sum().item()
        name = "exp(digamma) weights:" if geometric else "mean weights:"
        print(f"{name:<28} {1e3 * (time.perf_counter() - start) / n_steps:8.3f} ms a step")


if __name__ == "__main__":
    main()
