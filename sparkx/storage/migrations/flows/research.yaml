# /research runs this flow. Its limits are the most that a plan can ask for.
format: 1
title: Deep research · 深度研究
description: Plans, researches and writes a report with checked sources. 先定计划，再研究并写出附有来源的报告。
max_model_calls: 30
max_seconds: 1200
nodes:
  start:
    kind: start
    title: Question · 问题
    next: [research]
  research:
    kind: research
    title: Research · 研究
    question: "{{ input }}"
    next: [report]
  report:
    kind: answer
    title: Report · 报告
    text: "{{ research.text }}"
