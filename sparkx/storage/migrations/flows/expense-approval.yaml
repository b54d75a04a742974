# A claim above 500 waits for a person's decision. To book it, put an HTTP or tool node before "approved".
format: 1
title: Expense approval · 报销审批
description: Passes a small claim, and asks about a large one. 小额报销直接通过，大额报销等待审批。
suggestions: [Taxi to the airport 48.50, 酒店住宿 1200 元]
nodes:
  start:
    kind: start
    title: Claim · 报销申请
    next: [amount]
  amount:
    kind: template
    title: Amount · 金额
    # With a date or a count beside it, the amount would be a guess.
    text: "{{ input | number if input | numbers | length == 1 }}"
    next: [size]
  size:
    kind: switch
    title: How large? · 金额大小
    cases:
      - name: missing
        when:
          - {value: "{{ amount.value | default(0, true) }}", test: at_most, to: "0"}
      - name: small
        when:
          - {value: "{{ amount.value }}", test: at_most, to: "500"}
    branches:
      missing: [how_much]
      small: [approved]
      else: [decide]
  how_much:
    kind: answer
    title: No amount · 缺少金额
    text: >-
      {% if start.language == 'zh' %}请写明金额，且不要带其他数字，例如：出租车 48.50。{% else %}Send the claim with its
      amount and no other number, such as: Taxi 48.50.{% endif %}
  decide:
    kind: ask
    title: Decide · 审批
    question: >-
      {% if start.language == 'zh' %}{{ amount.text }} 超过 500，是否批准？{% else %}{{ amount.text }} is above 500. Do you
      approve it?{% endif %}
    choices: [Approve 批准, Reject 拒绝]
    branches:
      Approve 批准: [approved]
      Reject 拒绝: [rejected]
      other: [rejected]
  approved:
    kind: answer
    title: Approved · 已批准
    text: "{{ '已批准：' if start.language == 'zh' else 'Approved: ' }}{{ amount.text }}"
  rejected:
    kind: answer
    title: Rejected · 未批准
    text: "{{ '未批准：' if start.language == 'zh' else 'Not approved: ' }}{{ amount.text }}"
