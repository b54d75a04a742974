# Needs no chat model: it quotes the best sentences.
format: 1
title: Handbook answer · 手册问答
description: Quotes your documents, with sources. 摘录文档原文并附来源。
nodes:
  start:
    kind: start
    title: Question · 问题
    next: [search]
  search:
    kind: search
    title: Search · 检索
    query: "{{ input }}"
    next: [check]
  check:
    kind: switch
    title: Found? · 是否找到
    cases:
      - name: found
        when:
          - {value: "{{ search.quotes }}", test: is_not_empty}
    branches:
      found: [quote]
      else: [nothing]
  quote:
    kind: answer
    title: Quote · 摘录原文
    text: "{{ search.quotes }}"
  nothing:
    kind: answer
    title: Not found · 未找到
    text: >-
      {% if start.language == 'zh' %}文档中没有找到相关内容。{% else %}The documents have nothing on this.{% endif %}
