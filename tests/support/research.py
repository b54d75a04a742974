"""Documents to research, and a scripted model that plays each part of the research."""

import re

DOCUMENTS = {
    "warranty.md": "# Warranty\n\nThe compressor warranty lasts 24 months from the day of delivery.",
    "faq.md": "# Sales FAQ\n\nTell customers that the compressor warranty lasts 36 months.",
    "service.md": "# Service\n\nThe condenser coil is cleaned every 90 days. A service visit costs 140 euros.",
}
QUESTION = "How long is the compressor warranty, and how often is the condenser coil cleaned?"
WARRANTY, COIL = "How long does the compressor warranty last?", "How often is the condenser coil cleaned?"
UNKNOWN = "Who sponsors the harbour marathon?"


def part_of(system):
    openings = {"Split": "plan", "You research": "research", "You review": "review", "Answer the": "summary"}
    return next(part for opening, part in openings.items() if system.startswith(opening))


def number_of(words, prompt):
    return next(n for n, text in re.findall(r"<source>\n\[(\d+)\](.*?)</source>", prompt, re.S) if words in text)


def researching(system, prompt):
    match part_of(system):
        case "plan":
            return f"Sure, here is the plan:\n1. {WARRANTY}\n2. **{COIL}**"
        case "review":
            return "NONE"
        case "summary":
            return "The condenser coil is cleaned every 90 days. The compressor warranty lasts 24 months."
    if prompt.endswith(WARRANTY):
        return f"The compressor warranty lasts 24 months [{number_of('24 months', prompt)}]."
    if prompt.endswith(COIL):
        n = number_of("90 days", prompt)
        return f"The condenser coil is cleaned every 90 days [{n}]. Each cleaning takes 17 hours [{n}]."
    return "The sources do not cover this."


def parts_asked(chat_server):
    return [part_of(each["messages"][0]["content"]) for each in chat_server.requests]


def section(report, title):
    return report.partition(f"### {title}\n")[2].partition("\n### ")[0]
