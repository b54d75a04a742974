# Needs no chat model: it quotes the best sentences.
format: 1
title: Handbook answer · 手册问答
description: Quotes your documents, with sources. 摘录文档原文并附来源。
nodes:
  start:
    kind: start
    next: [search]
  search:
    kind: search
    query: "{{ input }}"
    next: [check]
  check:
    kind: switch
    cases:
      - name: found
        when:
          - {value: "{{ search.quotes }}", test: is_not_empty}
    branches:
      found: [quote]
      else: [nothing]
  quote:
    kind: answer
    text: "{{ search.quotes }}"
  nothing:
    kind: answer
    text: >-
      {% if start.language == 'zh' %}文档中没有找到相关内容。{% else %}The documents have nothing on this.{% endif %}
