"""What calls cost, and the cap on them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from rolecall.agents.llm.messages import Reply
from rolecall.agents.llm.providers import Llm
from rolecall.core.errors import BudgetReached, InputError


def cost_of(llm: Llm, reply: Reply) -> float | None:
    """US dollars, at the user's price or else the provider's list price. None if neither is known."""
    if llm.price:
        return (reply.prompt_tokens * llm.price[0] + reply.output_tokens * llm.price[1]) / 1e6
    if not llm.profile.hosted:
        return 0.0 if llm.provider == "local" else None
    from genai_prices import Usage, calc_price

    usage = Usage(
        input_tokens=reply.prompt_tokens,
        cache_read_tokens=reply.cached_tokens,
        output_tokens=reply.output_tokens,
    )
    try:
        return float(calc_price(usage, llm.model, provider_id=llm.provider).total_price)
    except (LookupError, ValueError):
        return None


class Budget:
    """Lets no call start once the calls made, and the prompts under way, have reached a cap."""

    def __init__(self, max_tokens: int | None = None, max_cost: float | None = None) -> None:
        self._max_tokens, self._max_cost = max_tokens, max_cost
        self._tokens, self._cost = 0, 0.0
        self._lock = threading.Lock()

    def check_priced(self, llm: Llm) -> None:
        if self._max_cost is not None and cost_of(llm, Reply(text="")) is None:
            raise InputError(
                f"A cost cap needs the price of {llm.name}: give --price IN OUT, or use --max-tokens"
            )

    @contextmanager
    def admit(self, llm: Llm, estimated_tokens: int) -> Iterator[None]:
        estimate = Reply(text="", prompt_tokens=estimated_tokens)
        cost = cost_of(llm, estimate) or 0
        with self._lock:
            if self._max_tokens is not None and self._tokens >= self._max_tokens:
                raise BudgetReached(
                    f"Stopped at the cap of {self._max_tokens} tokens. Run it again to go on."
                )
            if self._max_cost is not None and self._cost >= self._max_cost:
                raise BudgetReached(f"Stopped at the cap of ${self._max_cost:g}. Run it again to go on.")
            self._tokens += estimated_tokens
            self._cost += cost
        try:
            yield
        finally:
            self.spend(-estimated_tokens, -cost)

    def spend(self, tokens: int, cost: float | None) -> None:
        with self._lock:
            self._tokens += tokens
            self._cost += cost or 0
