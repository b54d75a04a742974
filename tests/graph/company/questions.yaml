# Model-labelled. A question is answered when the passages found hold all its `names`, or come from all its `documents`.
list:
  - {ask: 公司有哪些系统？, names: [金桥, 算盘, 粮仓, 飞马, 观星台, 深潭, 玄武, 门神, 信鸽, 百灵]}
  - {ask: 列出所有制度, names: [信息安全总则, 数据分级办法, 密钥管理细则, 顾客隐私守则, 退款审批规程, 费用报销须知, 差旅指引, 休假条例]}
  - {ask: 一共有多少个团队？, names: [支付组, 仓配组, 数据组, 安全组, 客服组]}
  - {ask: 公司都有哪些员工？, names: [沈若岚, 贺临川, 闻舒窈, 祁望舒, 卓青禾, 陆知远, 苗以宁, 邵景行, 温书瑶, 岑慕白, 柳含章, 霍云舟, 唐映雪]}
  - {ask: List every system., names: [金桥, 算盘, 粮仓, 飞马, 观星台, 深潭, 玄武, 门神, 信鸽, 百灵]}
  - {ask: 支付组有哪些成员？, names: [沈若岚, 陆知远, 苗以宁]}
  - {ask: 哪些系统依赖玄武？, documents: [金桥, 门神]}
  - {ask: 哪些系统间接依赖玄武？, documents: [金桥, 门神, 算盘, 百灵]}
  - {ask: 哪些制度引用了《信息安全总则》？, documents: [数据分级办法, 密钥管理细则]}
  - {ask: 汇报给闻舒窈的人负责哪些系统？, documents: [二季度入职通报, 转岗公告, 观星台, 深潭]}
  - {ask: "Which systems depend on Keystone?", documents: [金桥, 门神]}
relation:
  - {ask: 观星台和金桥有什么关系？, documents: [观星台, 深潭, 算盘]}
  - {ask: 沈若岚和贺临川之间有什么联系？, documents: [转岗公告, 导师结对名单, 转正公告]}
  - {ask: 《差旅指引》和玄武有什么关联？, documents: [差旅指引, 退款审批规程, 金桥]}
  - {ask: 闻舒窈和卓青禾是什么关系？, documents: [转岗公告, 导师结对名单, 转正公告]}
  - {ask: 飞马和唐映雪有什么关系？, documents: [飞马, 粮仓, 信鸽]}
  - {ask: "How are 深潭 and Keystone related?", documents: [深潭, 算盘, 金桥]}
  - {ask: 粮仓的负责人汇报给谁？, documents: [粮仓, 转正公告]}
  - {ask: 门神负责人的上级是谁？, documents: [门神, 二季度入职通报]}
  - {ask: 《顾客隐私守则》适用的系统由哪个团队维护？, documents: [顾客隐私守则, 百灵]}
ordinary:
  - {ask: 金桥的退款超过多少要人工复核？, documents: [金桥]}
  - {ask: 玄武的密钥多久轮换一次？, documents: [玄武]}
  - {ask: 支付组什么时候开例会？, documents: [支付组简介]}
  - {ask: 哪些人可以申请年假？, documents: [休假条例]}
  - {ask: 系统上线前要经过哪些步骤？, documents: [新系统上线流程]}
  - {ask: 《数据分级办法》有哪些规定？, documents: [数据分级办法]}
  - {ask: 霍云舟的分机号是多少？, documents: [二季度入职通报]}
  - {ask: 出差住宿每晚的上限是多少？, documents: [差旅指引]}
  - {ask: 深潭的冷存储取回要多久？, documents: [深潭]}
  - {ask: 客服组的热线几点到几点有人接？, documents: [客服组简介]}
  - {ask: 一级故障要通知哪些团队？, documents: [值班与故障通报]}
  - {ask: 门神输错几次密码会被锁定，要找安全组吗？, documents: [门神]}
