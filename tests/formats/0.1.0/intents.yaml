format: 1
intents:
- name: HR
  children:
  - name: Leave
    kind: kb
    description: 年假
    kbs:
    - hr
    top_k: 3
    template: Be brief.
    examples:
    - How much leave?
- name: Hours
  kind: system
  reply: Nine to five.
  examples:
  - When do you open?
  - 你们几点开门
- name: Orders
  kind: mcp
  tool: desk.track
  arguments:
  - name: order
    description: order number
    type: code
  examples:
  - Where is my parcel?
