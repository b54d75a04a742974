"""An HR lead who reads only Chinese and has never used a terminal, in Chromium, with no chat model."""

import re

import pytest
from playwright.async_api import expect

from sparkx.commands.catalogue import build_registry
from tests.support.browser import ChatPage, picture
from tests.support.office import make_xlsx

pytestmark = pytest.mark.slow

POLICIES = {
    "年假": "入职满一年的员工每年享有十二天带薪年假。",
    "病假": "连续病假超过两天，须提交医院证明。",
    "差旅": "出差住宿每晚不超过四百五十元。",
    "加班": "周末加班可在三个月内调休。",
    "考勤": "工作时间为九点至十八点，迟到须说明原因。",
    "试用期": "新员工的试用期为三个月。",
    "离职": "辞职须提前三十天书面通知主管。",
    "培训": "每人每年有三千元培训经费。",
    "体检": "公司每年五月安排体检。",
    "工牌": "工牌遗失后到前台补办，工本费二十元。",
}
MISSED = "胸卡丢了怎么办？"

# The product, units of time, kinds of file, the mark of a pair, and the agent and account that every install has.
NAMES = {"SparkX", "ms", "s", "CSV", "xlsx", "JSON", "Lines", "YAML", "MCP", "API", "Q", "default", "admin"}
# A form shows its choices only when they are opened, and its placeholders are no part of the text.
SHOWN = """() => [document.body.innerText,
    ...[...document.querySelectorAll("option, [placeholder], [data-placeholder]")]
    .map((each) => each.placeholder || each.dataset.placeholder || each.textContent)].join("\\n")"""


def english_in(text):
    """Less the names of commands, and the ending of her own files."""
    nouns = build_registry().nouns
    names = {*nouns, *(command.name for noun in nouns.values() for command in noun.verbs.values())}
    text = re.sub(rf"/(?:{'|'.join(sorted(names, key=len, reverse=True))})\b|\.txt\b", "", text)
    return set(re.findall(r"[A-Za-z]+", text)) - NAMES


class Lead:
    """Presses buttons and fills in forms, and reads the whole page after each."""

    def __init__(self, chat):
        self.chat, self.page = chat, chat.page
        self.card, self.english = chat.cards.last, set()

    async def reads(self, words, within=None):
        await expect(within or self.card).to_contain_text(words)
        await self.chat.ready()
        shown = await self.page.evaluate(SHOWN)
        # The page repeats the command that a button sent, as her own message.
        for line in sorted(await self.chat.questions.locator("pre").all_inner_texts(), key=len, reverse=True):
            shown = re.sub(f"(?m)^{re.escape(line)}$", "", shown)
        self.english |= english_in(shown)

    async def presses(self, label, then, within=None):
        await (within or self.page).get_by_role("button", name=label, exact=True).last.click()
        await self.reads(then)

    async def opens(self, topic, then):
        """From the list of commands, which stays at the top of the conversation."""
        await self.presses("打开", then, self.chat.cards.first.get_by_role("row").filter(has_text=topic))

    async def submits(self, then, typed=None, chosen=None):
        for label, text in (typed or {}).items():
            await self.card.get_by_label(label).fill(text)
        for label, choice in (chosen or {}).items():
            await self.card.get_by_label(label).select_option(label=choice)
        await self.presses("提交", then)

    async def uploads(self, files, then):
        async with self.page.expect_file_chooser() as chooser:
            await self.card.get_by_role("button", name="选择文件").click()
        await (await chooser.value).set_files(files)
        await self.reads(then)

    async def asks(self, question, then):
        await self.chat.send(question)
        await self.reads(then, self.chat.answers.last)


def test_english_is_told_from_command_names():
    assert english_in("用 /model add 添加，/kb 或 年假.txt，12 ms") == set()
    assert english_in("/kb create NAME，使用 top_k=5，Hit@5，/nothing") == {"NAME", "top", "k", "Hit", "nothing"}


@pytest.fixture
def files(tmp_path):
    for name, text in POLICIES.items():
        (tmp_path / f"{name}.txt").write_text(text, "utf-8")
    rows = [["问题", "答案"], ["工资哪天发？", "每月十日。"], ["食堂几点开门？", "早上七点半。"]]
    (tmp_path / "常见问题.xlsx").write_bytes(make_xlsx(rows))
    return tmp_path


async def test_from_an_empty_install_to_a_proven_fix(new_server, browser, files):
    server = new_server(SPARKX_EMBEDDER="none").start()
    password = server.run("user", "create", "人事主管", "--role", "editor")["password"]
    clerks_password = server.run("user", "create", "销售员")["password"]
    server.run("group", "create", "销售部")
    server.run("group", "add", "销售部", "销售员")
    lead = Lead(chat := await ChatPage.log_in(browser, server.url, "人事主管", password, locale="zh-CN"))
    page = chat.page

    await lead.presses("SparkX 能做什么？", "知识库与共享")
    await picture(page, "help")
    await lead.opens("知识库与共享", "您还没有知识库")
    await lead.presses("新建知识库", "名称")
    await lead.submits("已创建“人事制度”", {"名称": "人事制度"})
    await lead.presses("添加文档", "选择文件")
    await lead.uploads(sorted(files.glob("*.txt")), "10 个文档已就绪")

    await lead.opens("智能体及其设置", "新建智能体")
    await lead.presses("新建智能体", "创建自己的智能体")
    await lead.submits("已创建“人事助手”", {"名称": "人事助手"}, {"知识库": "人事制度"})
    await lead.presses("样例（常见问题）", "有 0 个样例")
    await lead.presses("导入", "选择文件")
    await lead.uploads(files / "常见问题.xlsx", "已导入 2 个新样例")
    await lead.presses("共享", "请选择用户或用户组")
    await lead.submits("共享给 销售部", chosen={"用户组": "销售部"})
    await lead.presses("通过它发布“人事制度”", "都能通过“人事助手”")

    await page.get_by_role("button", name="与“人事助手”对话").click()
    await lead.reads("人事助手", page.locator("#welcome-screen"))
    await page.click("#chat-profiles")
    await lead.reads("深度研究", page.get_by_role("listbox"))
    await page.get_by_role("option", name="人事助手").click()
    await chat.send("/help")
    await lead.asks("工资哪天发？", "每月十日")
    await lead.asks(MISSED, "没有找到相关内容")
    await lead.opens("被点踩和未答出的问题", MISSED)
    await lead.presses("生成测试集", "新名称")
    await lead.submits("已添加 1 个问题", {"测试集": "常错问题"}, {"智能体": "人事助手"})
    await lead.presses("查看", MISSED)
    await lead.presses("编辑", "每行一个文档名称")
    await lead.submits("已保存用例", {"正确文档": "工牌", "正确答案": "前台"})
    await lead.presses("运行", "未找到正确文档")

    await lead.presses("追踪", "关键词检索")
    await lead.presses("少了某份文档？", "答案在哪份文档里")
    await expect(lead.card.locator("datalist option")).to_have_count(len(POLICIES))
    await lead.submits("文档中没有“胸卡”", {"文档": "工牌.txt"})
    await picture(page, "why")
    await lead.presses("添加问答对", "或替换已有问题的答案")
    await lead.submits("就绪", {"答案": POLICIES["工牌"]})

    await lead.presses("运行", "运行 2")
    await lead.presses("同时评估回答", "运行 3")
    await expect(lead.card.get_by_role("row").filter(has_text="答案匹配")).to_contain_text("1.000")
    await picture(page, "proof")

    clerk = Lead(await ChatPage.log_in(browser, server.url, "销售员", clerks_password, locale="zh-CN"))
    await clerk.reads("请在页面顶部选择“人事助手”", clerk.page.locator("#welcome-screen"))
    await clerk.page.click("#chat-profiles")
    await clerk.page.get_by_role("option", name="人事助手").click()
    await clerk.reads("请提问", clerk.page.locator("#welcome-screen"))
    await clerk.asks(MISSED, "到前台补办")
    assert lead.english | clerk.english == set()
    assert not chat.crashes + clerk.chat.crashes
