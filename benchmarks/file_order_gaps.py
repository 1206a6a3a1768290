"""Which unpublished details move three baselines on MovieLens-1M's `file-order` split?

    .venv/bin/python benchmarks/file_order_gaps.py RATINGS.DAT

It shares no code with recbench, so it also checks recbench's own figures. It looks at the test rows
after every epoch, which may explain a gap but must never choose a setting.
"""

import sys
from collections.abc import Iterator

import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import embedding, normalize, softplus

_NEIGHBOURS, _DIMENSIONS, _EPOCHS, _BATCH = 100, 64, 10, 8192


def split(path: str) -> tuple[Tensor, Tensor]:
    """Users × items: each user's first 80% of lines, and the rest."""
    lines = pd.read_csv(path, sep=":", header=None, usecols=[0, 2], names=["user", "item"])
    by_user = lines.groupby("user")["item"]
    early = torch.tensor((by_user.cumcount() < by_user.transform("size") * 4 // 5).to_numpy())
    users, items = (torch.tensor(pd.factorize(lines[column])[0]) for column in lines)
    parts = torch.zeros(2, int(users.max()) + 1, int(items.max()) + 1)
    parts[1 - early.long(), users, items] = 1
    return parts[0], parts[1]


def measure(scores: Tensor, train: Tensor, test: Tensor) -> list[float]:
    """HR@1, HR@5, HR@10 and nDCG@10."""
    hits = test.gather(1, scores.masked_fill(train > 0, -torch.inf).topk(10).indices)
    gains = 1 / torch.arange(2, 12).log2()
    ideal = gains.cumsum(0)[test.sum(1).clamp(max=10).long() - 1]
    by_user = [*(hits[:, :k].amax(1) for k in (1, 5, 10)), hits @ gains / ideal]
    return [float(values.mean()) for values in by_user]


def neighbours(train: Tensor) -> Tensor:
    """Each row holds the cosines of that user's nearest others."""
    cosines = (normalize(train) @ normalize(train).T).fill_diagonal_(0)
    nearest = cosines.topk(_NEIGHBOURS)
    return torch.zeros_like(cosines).scatter(1, nearest.indices, nearest.values)


def scores_by_epoch(train: Tensor, layers: int, rate: float, even_users: bool) -> Iterator[Tensor]:
    """LightGCN, which with no layer is BPR."""
    torch.manual_seed(0)
    users, items = train.nonzero().T
    chances = 1 / train.sum(1)[users] if even_users else torch.ones(len(users))
    graph = train / (train.sum(1, keepdim=True) * train.sum(0)).clamp(min=1).sqrt()
    weights = [(0.02 * torch.randn(count, _DIMENSIONS)).requires_grad_() for count in train.shape]
    optimizer = torch.optim.Adam(weights, rate)

    def vectors() -> list[Tensor]:
        spread = [weights]
        for _ in range(layers):
            spread.append([graph @ spread[-1][1], graph.T @ spread[-1][0]])
        return [torch.stack(side).mean(0) for side in zip(*spread, strict=True)]

    for _ in range(_EPOCHS):
        for batch in torch.multinomial(chances, len(users), replacement=True).split(_BATCH):
            of_users, of_items = vectors()
            contenders = torch.randint(train.shape[1], batch.shape)
            gaps = embedding(contenders, of_items) - embedding(items[batch], of_items)
            losses = softplus((embedding(users[batch], of_users) * gaps).sum(1))
            optimizer.zero_grad()
            losses[train[users[batch], contenders] == 0].mean().backward()
            optimizer.step()
        of_users, of_items = (side.detach() for side in vectors())
        yield of_users @ of_items.T


def main(path: str) -> None:
    train, test = split(path)
    own = neighbours(train)
    for name, weights in {"own neighbours": own, "reversed": own.T}.items():
        print(f"UserKNN, {name}:", *(f"{x:.4f}" for x in measure(weights @ train, train, test)))
    for model, layers, rate in [("BPR", 0, 3e-3), ("LightGCN", 2, 1e-2)]:
        for even_users, drawn in [(False, "rows"), (True, "users")]:
            epochs = scores_by_epoch(train, layers, rate, even_users)
            ndcg = [measure(scores, train, test)[-1] for scores in epochs]
            print(f"{model}, {drawn} drawn evenly: nDCG@10 {min(ndcg):.4f} to {max(ndcg):.4f}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
