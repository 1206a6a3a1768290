"""LLM recommenders. Importing this loads no torch; the modules that need it load on first use."""

from recbench.backbones.language_model import Choices, Generation, LanguageModel, TokenLogprobs
from recbench.backbones.lora import Lora
from recbench.backbones.prompt import Prompt
from recbench.llm.generative import GenerativeRecommender
from recbench.llm.lister import LLMLister
from recbench.llm.prompt_template import PromptTemplate
from recbench.llm.prompts import Slots
from recbench.llm.recommender import LLMRecommender, PromptOptions, Tuning
from recbench.llm.titles import Titles
from recbench.llm.vectors import IdVectors, MappedVectors, SharedVectors

__all__ = [
    "Choices",
    "Generation",
    "GenerativeRecommender",
    "IdVectors",
    "LLMLister",
    "LLMRecommender",
    "LanguageModel",
    "Lora",
    "MappedVectors",
    "Prompt",
    "PromptOptions",
    "PromptTemplate",
    "SharedVectors",
    "Slots",
    "Titles",
    "TokenLogprobs",
    "Tuning",
]
