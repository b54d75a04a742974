"""Made-up documents in both languages, the same for a given seed."""

import random

_ENGLISH = """
    the team manager budget invoice travel policy customer contract supplier report quarter approval request review
    office laptop security training holiday payment deadline project warehouse delivery audit must should within days
"""
_CHINESE = """
    员工 主管 预算 发票 出差 制度 客户 合同 供应商 报告 季度 审批 申请 审核
    办公室 电脑 安全 培训 假期 付款 项目 仓库 应当 按照 规定
"""


def sentence(rng, chinese):
    words = rng.choices((_CHINESE if chinese else _ENGLISH).split(), k=rng.randint(8, 18))
    words.insert(rng.randrange(len(words)), f"R{rng.randrange(100_000)}")
    return "".join(words) + "。" if chinese else " ".join(words).capitalize() + ". "


def section(rng, number, chinese, sentences=22):
    return f"# Section {number}\n\n" + "".join(sentence(rng, chinese) for _ in range(sentences))


def write_documents(folder, count, sections, seed=0):
    rng = random.Random(seed)
    folder.mkdir()
    for number in range(count):
        parts = [section(rng, part, chinese=number % 2) for part in range(rng.randint(1, 2 * sections - 1))]
        (folder / f"document-{number}.md").write_text("\n\n".join(parts), encoding="utf-8")
    return folder
