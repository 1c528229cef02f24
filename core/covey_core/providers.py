"""The model providers that are reached through a LangChain package of their own."""

from importlib.util import find_spec
from typing import NamedTuple


class LangChainProvider(NamedTuple):
    package: str
    variable_prefixes: tuple[str, ...]
    """How the names of the variables that the package reads begin."""

    @property
    def is_installed(self) -> bool:
        return find_spec(self.package.replace("-", "_")) is not None


_AWS = LangChainProvider("langchain-aws", ("AWS_", "BEDROCK_"))
_VERTEX = LangChainProvider("langchain-google-vertexai", ("GOOGLE_",))

LANGCHAIN_PROVIDERS = {
    "anthropic_bedrock": _AWS,
    "azure_ai": LangChainProvider("langchain-azure-ai", ("AZURE_",)),
    "azure_openai": LangChainProvider("langchain-openai", ("AZURE_", "OPENAI_API_VERSION")),
    "baseten": LangChainProvider("langchain-baseten", ("BASETEN_",)),
    "bedrock": _AWS,
    "bedrock_converse": _AWS,
    "bedrock_mantle_anthropic": _AWS,
    "bedrock_mantle_openai": _AWS,
    "cohere": LangChainProvider("langchain-cohere", ("COHERE_",)),
    "deepseek": LangChainProvider("langchain-deepseek", ("DEEPSEEK_",)),
    "fireworks": LangChainProvider("langchain-fireworks", ("FIREWORKS_",)),
    "google_anthropic_vertex": _VERTEX,
    "google_genai": LangChainProvider("langchain-google-genai", ("GOOGLE_", "GEMINI_")),
    "google_vertexai": _VERTEX,
    "groq": LangChainProvider("langchain-groq", ("GROQ_",)),
    "ibm": LangChainProvider("langchain-ibm", ("WATSONX_",)),
    "langsmith": LangChainProvider("langchain-openai", ("LANGSMITH_",)),
    "litellm": LangChainProvider("langchain-litellm", ("LITELLM_",)),
    "meta": LangChainProvider("langchain-meta", ("META_", "LLAMA_")),
    "mistralai": LangChainProvider("langchain-mistralai", ("MISTRAL_",)),
    "nvidia": LangChainProvider("langchain-nvidia-ai-endpoints", ("NVIDIA_",)),
    "openrouter": LangChainProvider("langchain-openrouter", ("OPENROUTER_",)),
    "perplexity": LangChainProvider("langchain-perplexity", ("PPLX_", "PERPLEXITY_")),
    "together": LangChainProvider("langchain-together", ("TOGETHER_",)),
    "upstage": LangChainProvider("langchain-upstage", ("UPSTAGE_",)),
    "xai": LangChainProvider("langchain-xai", ("XAI_",)),
}
"""By the name that `init_chat_model` knows. It is listed here so that checking a name imports nothing."""
