import base64
from email.message import EmailMessage

from sparkx.ingest.markdown import to_markdown
from tests.support.documents import make_pdf


def message(subject, body):
    mail = EmailMessage()
    mail["From"], mail["Subject"], mail["Date"] = (
        "财务部 <finance@example.com>",
        subject,
        "Fri, 01 Mar 2024 09:00 +0800",
    )
    mail.set_content(body)
    return mail


def test_headers_the_best_body_and_attachments(read):
    mail = message("三月预算", "Plain copy.")
    mail.add_alternative("<p>Rich <b>copy</b>.</p>", subtype="html")
    mail.add_attachment("项目,金额\n差旅,900\n".encode("gbk"), "text", "csv", filename="预算.csv")
    mail.add_attachment(make_pdf(["Signed terms."]), "application", "pdf", filename="terms.pdf")
    mail.add_attachment(b"MZ", "application", "octet-stream", filename="setup.exe")
    document = read(mail.as_bytes(), "eml")
    text = to_markdown(document)
    assert "Rich copy.\n\n# 预算.csv\n\n| 项目 | 金额 |" in text
    assert "Signed terms." in text
    assert "Plain copy" not in text
    assert not any(block.place.page for block in document.blocks)
    assert document.title == "三月预算"
    assert document.metadata == {"author": "财务部 <finance@example.com>", "created": "2024-03-01"}
    assert ["setup.exe" in warning.en for warning in document.warnings] == [True]


def test_gbk_labelled_gb2312_or_not_at_all(read):
    subject = base64.b64encode("镕铸通知".encode("gbk")).decode()
    content = f"From: 财务部 <a@example.com>\nSubject: =?gb2312?B?{subject}?=\nContent-Type: text/plain; charset=gb2312"
    text = to_markdown(read(f"{content}\n\n镕炉停工。".encode("gbk"), "eml"))
    assert text == "From: 财务部 <a@example.com>\nSubject: 镕铸通知\n\n镕炉停工。"


def test_forwarded_messages_are_read_to_a_depth(read):
    mail = message("Start", "Body 5.")
    for level in (4, 3, 2, 1):
        mail, inner = message("Fwd", f"Body {level}."), mail
        mail.add_attachment(inner)
    document = read(mail.as_bytes(), "eml")
    assert [f"Body {level}." in to_markdown(document) for level in (1, 4, 5)] == [True, True, False]
    assert "too many messages" in document.warnings[0].en
