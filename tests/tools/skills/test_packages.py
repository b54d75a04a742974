import random
import stat
import zipfile

import pytest

from sparkx.core.errors import InvalidInput, TooLarge
from sparkx.tools.skills.manifest import read_manifest
from sparkx.tools.skills.packages import packages_in

PLAIN = "---\nname: weekly-report\ndescription: Writes the report.\n---\n\nAsk for the week.\n"


class GbkEntry(zipfile.ZipInfo):
    """As Windows writes names in China."""

    def _encodeFilenameFlags(self):
        return self.filename.encode("gbk"), self.flag_bits


def link(name):
    entry = zipfile.ZipInfo(name)
    entry.external_attr = (stat.S_IFLNK | 0o777) << 16
    return entry


@pytest.fixture
def zipped(tmp_path):
    def read(files, method=zipfile.ZIP_DEFLATED):
        with zipfile.ZipFile(tmp_path / "upload", "w", method) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return packages_in(tmp_path / "upload", "skills.zip")

    return read


@pytest.mark.parametrize(
    "content",
    [
        PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
        f"\n\n{PLAIN}".replace("---\n", "--- \n").encode(),
        f"```markdown\n{PLAIN}```\n".encode(),
        PLAIN.replace("Writes the report.", ">\n  Writes\n  the report.\nmetadata:\n  version: 1.0").encode(),
        PLAIN.replace(": ", "：").encode(),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(content):
    assert read_manifest(content, "") == read_manifest(PLAIN.encode(), "")


def test_small_faults_are_warnings():
    text = "---\nname: 周报 Writer\ndescription: Use when: asked\n  for a report\nallowed-tools: Bash(git:*)\n---\nGo."
    manifest = read_manifest(text.encode(), "")
    assert (manifest.name, manifest.description) == ("周报-writer", "Use when: asked for a report")
    assert "cannot skip approval" in manifest.warnings[1].en
    unnamed = read_manifest(f"---\ndescription: {'long ' * 300}\n---\n".encode(), "My_Skill")
    assert (unnamed.name, len(unnamed.description), len(unnamed.warnings)) == ("my-skill", 1024, 2)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "must begin with"),
        ("# Only instructions", "must begin with"),
        ("---\nname: a\n---\n", "no description"),
        ("---\ndescription: b\n---\n", "no name"),
        ("---\nname: a\ndescription: b\n- c\n---\n", "Line 4 is not valid YAML"),
        (PLAIN + "x" * 100_000, "too long"),
    ],
    ids=range(6),
)
def test_an_unusable_file_is_refused_with_its_cause(text, cause):
    with pytest.raises(InvalidInput, match=cause):
        read_manifest(text.encode(), "")


def test_a_zip_with_a_wrapper_clutter_and_several_skills(zipped):
    first, second = zipped(
        {
            "repo-main/README.md": "About",
            "repo-main/.claude/skills/a/SKILL.md": PLAIN,
            "repo-main/.claude/skills/a/assets/template.zip": b"PK",
            "repo-main/.claude/skills/a/assets/SKILL.md": "A template",
            "repo-main/.claude/skills/a/.env": "TOKEN=1",
            "__MACOSX/repo-main/a/SKILL.md": b"\0\5",
            GbkEntry("repo-main\\报销\\skill.md"): "---\ndescription: 审核报销单\n---\n".encode("gbk"),
            GbkEntry("repo-main\\报销\\参考\\标准.txt"): "60",
        }
    )
    assert (first.manifest.name, list(first.files)) == ("weekly-report", ["assets/template.zip", "assets/SKILL.md"])
    assert (second.manifest.name, second.manifest.description) == ("报销", "审核报销单")
    assert second.files == {"参考/标准.txt": b"60"}


@pytest.mark.parametrize(
    "name", ["../up.txt", "/root.txt", "C:\\a.txt", "a\\..\\..\\b", link("to"), "SKILL.md/a", "a\nb", "a" * 300]
)
def test_a_zip_with_a_bad_path_is_refused(zipped, name):
    with pytest.raises(InvalidInput, match=r"^skills\.zip: .*Remove or rename it"):
        zipped({"SKILL.md": PLAIN, name: "x"})


def test_a_zip_that_is_too_large_odd_or_without_a_skill_is_refused(zipped):
    for files in ({"zeros": bytes(21 << 20)}, {str(number): "" for number in range(2000)}):
        with pytest.raises(TooLarge):
            zipped({"SKILL.md": PLAIN, **files})
    with pytest.raises(InvalidInput, match="other than Deflate"):
        zipped({"SKILL.md": PLAIN}, zipfile.ZIP_BZIP2)
    with pytest.raises(InvalidInput, match=r"holds no SKILL\.md"):
        zipped({"README.md": PLAIN})


def test_a_damaged_zip_is_read_whole_or_refused(zipped, tmp_path):
    zipped({"a/SKILL.md": PLAIN, "a/run.py": "print(1)"})
    whole, chance, refused = (tmp_path / "upload").read_bytes(), random.Random(7), 0
    for _ in range(400):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] = chance.randrange(256)
        (tmp_path / "upload").write_bytes(damaged)
        try:
            assert packages_in(tmp_path / "upload", "a.zip")[0].manifest.instructions == "Ask for the week."
        except InvalidInput:
            refused += 1
    assert 0 < refused < 400


def test_a_link_in_a_folder_is_not_followed(tmp_path):
    (tmp_path / "SKILL.md").write_text(PLAIN)
    (tmp_path / "link").symlink_to(tmp_path / "SKILL.md")
    with pytest.raises(InvalidInput, match="“link” is a link"):
        packages_in(tmp_path, "folder")
