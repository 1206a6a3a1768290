"""Networks that RecBole lacks, or builds otherwise than the papers, made from its own parts."""

import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import numpy as np
import torch
from recbole.model import general_recommender as general
from recbole.model import sequential_recommender as sequential
from recbole.model.abstract_recommender import GeneralRecommender
from recbole.model.layers import SequenceAttLayer
from recbole.utils import InputType, ModelType
from scipy.sparse import csr_matrix, vstack
from torch.nn.functional import binary_cross_entropy_with_logits, embedding_bag

_ROWS_AT_ONCE = 128


def _in_blocks(work: Callable[[np.ndarray], Any], rows: np.ndarray) -> list[Any]:
    """SciPy's sparse products take only one thread each."""
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return list(pool.map(work, np.split(rows, range(_ROWS_AT_ONCE, len(rows), _ROWS_AT_ONCE))))


def nearest(counts: Any, k: int, shrink: float) -> Any:
    """Each row's cosines with its `k` nearest others, exactly as RecBole finds them one by one."""
    squares = np.asarray(counts.power(2).sum(axis=1), np.float32).ravel()
    norms, k = np.sqrt(squares), min(k, len(squares))
    # No product of two rows exceeds the largest square, and narrow integers multiply quickest.
    counts = counts.astype(np.min_scalar_type(int(squares.max())))

    def block(own: np.ndarray) -> Any:
        cosines = (counts @ counts[own].T.toarray("C")).T.astype(np.float32, "C")
        cosines[np.arange(len(own)), own] = 0
        cosines *= 1 / (norms[own, None] * norms + shrink + 1e-6)
        others = (-cosines).argpartition(k - 1)[:, :k]
        kept = np.take_along_axis(cosines, others, 1).ravel()
        return csr_matrix((kept, others.ravel(), np.arange(0, len(kept) + 1, k)), cosines.shape)

    found = vstack(_in_blocks(block, np.arange(len(norms)))).sorted_indices()
    found.eliminate_zeros()
    return found


class ItemKNN(GeneralRecommender):
    """RecBole's own keeps the scores of all users and items. This keeps their two factors."""

    input_type, type = InputType.POINTWISE, ModelType.TRADITIONAL

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.likes = dataset.inter_matrix(form="csr")
        self.k, self.shrink = config["k"], config["shrink"]

    @cached_property
    def factors(self) -> tuple[Any, Any]:
        """Found on first use, since a refit may replace this network before then."""
        neighbours = nearest(self.likes.T.tocsr(), self.k, self.shrink)
        return self.likes.astype("float32"), neighbours.T.tocsr()

    def full_sort_predict(self, batch: Any) -> torch.Tensor:
        (by_user, by_item), users = self.factors, batch["user_id"].cpu().numpy()
        scores = _in_blocks(lambda some: (by_user[some] @ by_item).toarray(), users)
        return torch.from_numpy(np.concatenate(scores))


class UserKNN(ItemKNN):
    @cached_property
    def factors(self) -> tuple[Any, Any]:
        return nearest(self.likes, self.k, self.shrink), self.likes


class MF(general.BPR):
    """BPR's dot product, as the logit of a like."""

    input_type = InputType.POINTWISE

    def calculate_loss(self, batch: Any) -> torch.Tensor:
        return binary_cross_entropy_with_logits(self.predict(batch), batch["label"])

    def vectors(self, batch: Any) -> torch.Tensor:
        return torch.stack(self.forward(batch["user_id"], batch["item_id"]), dim=1)


def _product(graph: torch.Tensor, vectors: torch.Tensor) -> torch.Tensor:
    """cuSPARSE may add in any order, and PyTorch's deterministic mode does not notice."""
    return graph @ vectors if vectors.device.type == "cpu" else _product_by_rows(graph, vectors)


def _product_by_rows(graph: torch.Tensor, vectors: torch.Tensor) -> torch.Tensor:
    """Each row is a bag of neighbours, which one thread adds up in their order."""
    neighbours, starts = graph.col_indices(), graph.crow_indices()[:-1]
    return embedding_bag(neighbours, vectors, starts, mode="sum", per_sample_weights=graph.values())


class _Spread(torch.autograd.Function):
    """A product with a symmetric sparse matrix. PyTorch's own transposes it at every step."""

    @staticmethod
    def forward(saved: Any, graph: torch.Tensor, vectors: torch.Tensor) -> torch.Tensor:
        saved.graph = graph
        return _product(graph, vectors)

    @staticmethod
    def backward(saved: Any, *gradients: torch.Tensor) -> tuple[None, torch.Tensor]:
        return None, _product(saved.graph, gradients[0].contiguous())


class LightGCN(general.LightGCN):
    """RecBole's, with a quicker product."""

    def get_norm_adj_mat(self) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
            return super().get_norm_adj_mat().coalesce().to_sparse_csr()

    def forward(self) -> Any:
        layers = [self.get_ego_embeddings()]
        spread: Any = _Spread.apply
        for _ in range(self.n_layers):
            layers.append(spread(self.norm_adj_matrix, layers[-1]))
        return torch.stack(layers).mean(dim=0).split([self.n_users, self.n_items])


class SASRec(sequential.SASRec):
    """RecBole's, without most of its padding: histories of like length pass together."""

    _NARROWEST = 5

    def forward(self, items: torch.Tensor, lengths: torch.Tensor) -> Any:
        doublings = (lengths / self._NARROWEST).log2().ceil().clamp(min=0)
        states = self.item_embedding.weight.new_empty(len(items), self.hidden_size)
        for group in doublings.unique().long().tolist():
            rows, width = doublings == group, self._NARROWEST << group
            states[rows] = super().forward(items[rows, :width], lengths[rows])
        return states


class DIN(sequential.DIN):
    """As in CoLLM. RecBole's ignores the user, and gives the attention the shape of the head."""

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        sizes = [4 * self.embedding_size, *config["attention_hidden_size"]]
        mask = self.attention.mask_mat  # type: ignore[has-type]
        self.attention = SequenceAttLayer(mask, sizes, "Sigmoid", return_seq_weight=False)

    def vectors(self, batch: Any) -> torch.Tensor:
        """Rows × 1 × the target, the history pooled by attention to it, and the user."""
        items = torch.cat([batch["item_id_list"], batch["item_id"][:, None]], dim=1)
        embedded, _ = self.embedding_layer(batch["user_id"], items)
        history, target = embedded["item"][:, :-1, 0], embedded["item"][:, -1:, 0]
        pooled = self.attention(target[:, 0], history, batch["item_length"])
        return torch.cat([target, pooled, embedded["user"]], dim=2)

    def predict(self, batch: Any) -> Any:
        """The logit: as probabilities, high scores would round to ties."""
        return self.dnn_predict_layers(self.dnn_mlp_layers(self.vectors(batch)[:, 0]))[:, 0]

    def calculate_loss(self, batch: Any) -> torch.Tensor:
        return binary_cross_entropy_with_logits(self.predict(batch), batch["label"])
