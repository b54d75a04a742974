"""A small tree of intents, with the bases that it leads to."""

DOCUMENTS = {
    "hr": {
        "leave.md": "# Leave\n\nStaff get 10 days of annual leave each year.",
        "people.md": "# Staff accounts\n\nTo reset the password of the payroll portal, write to the HR desk.",
    },
    "tech": {"laptop.md": "# Laptops\n\nTo reset the password of your laptop, call extension 4242."},
}
TREE = """\
intents:
  - name: People
    children:
      - name: Leave
        documents: [hr/leave.md]
        top_k: 3
        template: Start with the number of days.
        examples:
          - How many days of annual leave do I get?
          - Can I carry over my holiday?
          - 年假有几天
      - name: Payroll portal
        kbs: [hr]
        examples:
          - How do I reset my password?
          - I cannot log in
          - My account is locked
  - name: Laptop
    kbs: [tech]
    examples:
      - How do I reset my password?
      - I cannot sign in
      - My account was locked
  - name: Opening hours
    reply: We are open from 9 to 5.
    examples:
      - When are you open?
      - What are your opening hours?
      - 你们几点开门
  - name: Joke
    prompt: Tell one short, kind joke.
    examples:
      - Tell me a joke
      - Say something funny
      - 讲个笑话
  - name: Order status
    tool: shop.track
    arguments:
      - {name: order_id, description: order number, type: code}
      - {name: carrier, choices: [DHL, Royal Mail]}
    examples:
      - Where is my order?
      - Track my order A1234
      - Has my parcel been shipped?
"""


async def plant(product):
    for kb, files in DOCUMENTS.items():
        await product.add(kb, files)
    await product.run("intent import default", files={"tree.yaml": TREE})
    return product
