"""Words that say little about a subject, in three grades."""

#: Left out of queries.
STOP = """
a about after again all also am an and any are as at be because been before being but by can could did do
does doing don done for from had has have having he her here him his how i if in into is it its just let me
might more most must my no nor not now of off on once only or other our out over own please same shall she
should so some such than that the their them then there these they this those through to too until up us very
was we were what when where which while who whom why will with would you your doesn didn isn aren wasn
的 了 是 在 我 你 他 她 它 们 这 那 吗 呢 吧 啊 和 与 及 就 都 也 还 把 被 请 个 么 什 怎 哪
什么 怎么 我们 你们 这个 那个 一下 一个 如何 为什 帮我 可以 是什 哪些 哪个
"""

#: A message made of these alone steers the conversation, and is about nothing.
STEERING = """
ok okay k kk yes yep yeah yup y n nope nah sure fine good great nice cool perfect awesome excellent right
correct wrong thanks thank thx ty cheers sorry hi hello hey bye morning lgtm continue proceed go going ahead
carry keep next stop wait hold sec second moment again try undo redo looks sounds seems makes sense got see
understood agreed hmm hm oh ah ugh wow lol haha well actually anyway mind never nevermind way one first last
rest thing things much lot help better works worked working work finish finished ready pls plz alright
exactly indeed maybe really still yet today think know want like get need something anything everything
nothing else welcome
好的 好吧 可以 继续 谢谢 多谢 不错 没问题 行 嗯 对的 是的 不是 你好 再见 等等 等一下 明白 知道了 收到
再试一次 下一步 辛苦了 就这样 开始 完成 接着
"""

#: These turn up in talk about any code. A store of a few hundred memories is too small to show that, and
#: would take each for a rare word.
EVERYDAY = """
add always another around ask away back bad become begin best between big bit both break bring call case
change check clean clear close code come convert count create current day delete describe difference
different down each early easy either end enough even ever every example explain fail far fast few file find
fix folder follow full function give half hand happen hard high hour idea instead issue large late later
leave less line list little live long low main make many mean method minute miss month move name near new
note number often old open part people per place plan point possible problem project put quick read real
remove replace result return run save say send set short show side simple since small someone start step
take tell thing time top turn two three four five six seven eight nine ten under understand update use value
via week whole without word write year zero py js ts src
不要 需要 应该 必须 使用 修改 添加 删除 更新 创建 运行 检查 查看 解释 说明
文件 代码 函数 方法 问题 项目 现在 时候 已经 没有 所有 一些 直接 然后 如果 因为 但是
"""

#: Beside a date, these ask for whatever happened then.
ABOUT_WORK = """
work worked working happen happened talk discuss say session conversation chat show list find everything thing
做 干 聊 讨论 会话 工作 发生 些 啥 事
"""

#: Forms that no stemmer relates, each after its plain form. A question says "did we buy", and the text
#: "bought". Forms that are common words of their own (left, found, saw, lay, rose) are left out.
IRREGULAR = """
become became, begin began begun, bite bitten, blow blew blown, break broke broken, bring brought, build
built, buy bought, catch caught, choose chose chosen, come came, deal dealt, dig dug, draw drew drawn, drink
drank drunk, drive drove driven, eat ate eaten, fall fell fallen, feed fed, feel felt, fight fought, fly flew
flown, forget forgot forgotten, freeze froze frozen, get got gotten, give gave given, go went gone goes, grow
grew grown, hang hung, hear heard, hide hid hidden, hold held, keep kept, know knew known, learn learnt, lend
lent, lose lost, make made, mean meant, meet met, override overrode overridden, pay paid, rebuild rebuilt,
rewrite rewrote rewritten, ride rode ridden, run ran, say said, see seen, seek sought, sell sold, send sent,
shoot shot, show shown, sing sang sung, sit sat, sleep slept, speak spoke spoken, spend spent, stand stood,
steal stole stolen, swim swam swum, take took taken, teach taught, tell told, think thought, throw threw
thrown, understand understood, wake woke woken, wear wore worn, win won, write wrote written, child children,
foot feet, index indices, man men, matrix matrices, mouse mice, tooth teeth, vertex vertices, woman women
"""
