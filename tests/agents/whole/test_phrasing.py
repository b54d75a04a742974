"""Questions against a small library, from their words to the documents that they name."""

import pytest

from sparkx.agents.whole.naming import mentions
from sparkx.agents.whole.phrasing import pointer_in, request_in
from sparkx.knowledge.library import Entry

TITLES = {
    "staff-handbook.pdf": "staff-handbook Working Here",
    "plans/Q3_plan.docx": "Q3_plan",
    "Terms and Conditions.md": "Terms and Conditions",
    "annual-leave-form.md": "annual-leave-form",
    "劳动法.pdf": "中华人民共和国劳动法",
    "员工手册2024.docx": "员工手册2024",
    "年度总结.md": "年度总结",
}
LIBRARY = [Entry(n, "hr", name, title, None, [], n, "ready") for n, (name, title) in enumerate(TITLES.items(), 1)]


def each_of(table):
    return [question.strip() for line in table.strip().splitlines() for question in line.split("|")]


def meaning(question):
    request = request_in(question)
    if request is None or request.kind == "catalogue":
        return request and (request.kind, request.subject)
    found = mentions(request.subject, LIBRARY) or []
    if names := [entry.name for mention in found for entry in mention.matches]:
        return request.kind, names
    return (request.kind, "these") if pointer_in(request.subject) else None


@pytest.mark.parametrize(
    "question",
    each_of("""
    Summarise this | summarize | Summarize this document. | Please summarise it | Can you summarize this PDF for me?
    sum it up | Give me a short summary | give me an overview of this file | TL;DR | Outline this paper
    What is this about? | What’s this document about | tell me what this is about | What are the key points?
    what does this file say | Summarise this in three bullet points | summarise these files | What's in this file?
    Summarize the attached document in Chinese | I need a summary of the file I just uploaded | summary please
    总结一下 | 请总结这份文档 | 帮我概括一下这篇文章的主要内容 | 这个文件讲了什么？ | 这份文档主要讲的是什么
    这篇论文是关于什么的 | 用三句话总结这个文档 | 总结全文 | 把这份报告总结一下 | 这份文件的要点有哪些
    summarize the doc for me in 100 words | Summarize the main points of this document | Describe this document
    list the key points | Give me a one-paragraph summary of this | 帮我写个摘要 | 给我一个摘要 | 介绍一下这份文档
    总结一下，不超过100字 | 列出这份文档的大纲 | 主要内容是什么？ | 总结我刚上传的文件 | 这两份文档分别讲了什么
    """),
)
def test_a_summary_of_what_is_at_hand(question):
    assert meaning(question) == ("summary", "these")


@pytest.mark.parametrize(
    "question",
    each_of("""
    Compare these two | compare these two documents | Compare both files side by side | compare them
    What's the difference between these two contracts? | How do these files differ? | compare the two in a table
    对比这两份文档 | 比较一下这两个文件 | 这两份合同有什么区别？ | 把这两个文件对比一下 | 这两份文档的差异是什么
    对比一下 | 请比较这三份报告的异同 | 这两份合同在付款方面有什么不同
    """),
)
def test_a_comparison_of_what_is_at_hand(question):
    assert meaning(question) == ("comparison", "these")


@pytest.mark.parametrize(
    "question",
    each_of("""
    What documents are here? | which files do you have | How many documents are there? | list all documents
    Show me the files | What documents can I see? | what docs are available | What files have I uploaded?
    有哪些文档 | 这里有哪些文档？ | 一共有多少个文件 | 你有什么资料 | 列出所有文档 | 文档列表 | 我上传了哪些文件
    """),
)
def test_the_catalogue(question):
    assert meaning(question) == ("catalogue", "")


@pytest.mark.parametrize("question", each_of("What documents are in hr? | hr 里有哪些文档 | list the files in hr"))
def test_the_catalogue_of_a_base(question):
    assert meaning(question) == ("catalogue", "hr")


@pytest.mark.parametrize(
    ("question", "names"),
    [
        ("Summarise staff-handbook.pdf", ["staff-handbook.pdf"]),
        ("summarise the Staff Handbook", ["staff-handbook.pdf"]),
        ("give me an outline of the handbook", ["staff-handbook.pdf"]),
        ('What is "Working Here" about?', ["staff-handbook.pdf"]),
        ("summarize hr/plans/Q3_plan.docx in 50 words", ["plans/Q3_plan.docx"]),
        ("summarise the q3 plan document", ["plans/Q3_plan.docx"]),
        ("summarise terms and conditions", ["Terms and Conditions.md"]),
        ("compare Terms and Conditions with Q3_plan", ["Terms and Conditions.md", "plans/Q3_plan.docx"]),
        ("How does Q3_plan.docx differ from staff-handbook?", ["plans/Q3_plan.docx", "staff-handbook.pdf"]),
        ("《员工手册》讲了什么", ["员工手册2024.docx"]),
        ("总结一下年度总结", ["年度总结.md"]),
        ("年度总结的主要内容是什么", ["年度总结.md"]),
        ("概括中华人民共和国劳动法", ["劳动法.pdf"]),
        ("对比《中华人民共和国劳动法》和《员工手册》", ["劳动法.pdf", "员工手册2024.docx"]),
        ("劳动法.pdf 与 年度总结.md 有什么区别？", ["劳动法.pdf", "年度总结.md"]),
    ],
)
def test_documents_by_name(question, names):
    assert meaning(question) == ("comparison" if names[1:] else "summary", names)


@pytest.mark.parametrize(
    "question",
    each_of("""
    compare the 2023 and 2024 revenue | summarise the rules on annual leave | summarise annual leave
    Summarise the leave rules in staff-handbook.pdf | What is the difference between sick leave and annual leave?
    What is the dispute about? | what is in a first aid kit | compare Node.js and Vue.js | Python vs Java
    Compare staff-handbook.pdf with the law | summarise this year's results | Give me an overview of the pension plan
    总结一下年假的规定 | 对比2023年和2024年的收入 | 年假和病假有什么区别 | 《红楼梦》讲了什么 | 经理说了什么
    总结员工手册里的报销流程 | 总结劳动法.pdf中的加班规定 | 面试的重点是什么
    """),
)
def test_a_topic_is_left_to_the_search(question):
    assert meaning(question) is None


@pytest.mark.parametrize(
    "question",
    each_of("""
    what documents do I need for a visa? | Which documents are required for onboarding? | How many files can I upload?
    When is the summary due? | Who wrote the executive summary? | How do I compare prices? | What about dogs?
    What does the handbook say about pets? | List the documents needed for a claim | summarise how refunds work
    How many days of leave do staff get? | Is the outline approved? | what files does the installer create
    报销需要哪些文件 | 年度总结什么时候交 | 总结报告怎么写 | 对比度怎么调 | 比较好的方案是什么 | 办签证要准备什么资料
    入职需要有哪些文件 | 有哪些文件需要盖章 | 员工手册对迟到是怎么说的 | 谁负责写总结 | 文件保存多少年 | 年假有几天
    """),
)
def test_an_ordinary_question_needs_no_look_up(question):
    assert request_in(question) is None


@pytest.mark.parametrize(
    ("words", "count"),
    [("this", 1), ("this file", 1), ("these", None), ("the files", None), ("这两份合同", 2), ("", 1)],
)
def test_how_many_are_pointed_at(words, count):
    assert pointer_in(words).count == count
