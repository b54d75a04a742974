"""Reads the words of a .srt file, without its numbers and times."""

from sparkx.extend import Parser


def read(path):
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    return " ".join(line for line in lines if line.strip() and "-->" not in line and not line.isdigit())


parser = Parser("subtitles", [".srt"], read)
