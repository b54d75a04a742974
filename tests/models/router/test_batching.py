import asyncio
import random

from sparkx.models.chat.reply import Piece
from sparkx.models.router.batching import Batches


async def test_under_load_the_first_token_goes_at_once_and_the_rest_together():
    sent = []
    batches = Batches(sent.append, lambda: 10)
    for letter in "abc":
        batches.add(Piece(letter))
    assert sent == [Piece("a")]
    await asyncio.sleep(0.1)
    assert sent == [Piece("a"), Piece("bc")]


async def test_nothing_is_lost_or_moved_past_a_retraction():
    chance = random.Random(3)
    for _ in range(200):
        pieces = [Piece(str(n), chance.choice(["", "hm"]), retracts=chance.random() < 0.1) for n in range(20)]
        sent = []
        batches = Batches(sent.append, lambda: chance.choice([1, 50]))
        for piece in pieces:
            batches.add(piece)
        batches.flush()
        for part in ("text", "reasoning"):
            given, passed = ("".join("|" * p.retracts + getattr(p, part) for p in each) for each in (pieces, sent))
            assert passed == given
