"""LLM recommenders. Importing this loads no torch; the modules that need it load on first use."""

from recbench.llm.lora import Lora
from recbench.llm.prompts import Prompt, Slots
from recbench.llm.recommender import LLMRecommender, Tuning

__all__ = ["LLMRecommender", "Lora", "Prompt", "Slots", "Tuning"]
