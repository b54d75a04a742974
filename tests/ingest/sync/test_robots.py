import pytest

from sparkx.ingest.sync.robots import Robots

RULES = """
User-agent: *
Disallow: /

User-agent: other
User-Agent: sparkx  # us
Disallow: /a
Allow: /a/open
Disallow: /*.pdf$
Disallow: /find?q=
Disallow: /内部
Disallow:
Crawl-delay: 3600
"""


@pytest.mark.parametrize("path", ["/", "/a/open/1", "/b.pdf?v=1", "/finder"])
def test_allowed(path):
    assert Robots(RULES, "SparkX").allows(path)


@pytest.mark.parametrize("path", ["/a/1", "/b/c.pdf", "/find?q=1", "/%E5%86%85%E9%83%A8/1"])
def test_disallowed(path):
    assert not Robots(RULES, "SparkX").allows(path)


def test_other_agents_get_the_general_rules_and_a_delay_is_bounded():
    assert not Robots(RULES, "stranger").allows("/b")
    assert Robots(RULES, "SparkX").delay == 10
