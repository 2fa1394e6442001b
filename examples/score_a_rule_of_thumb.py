"""How much does a shop lose by filling its shelf whenever the stock is below 5?"""

import mdpdsl


def rule(state):
    stock = int(state.removeprefix("stock="))
    return f"order({20 - stock if stock < 5 else 0})"


shop = mdpdsl.loads(mdpdsl.example("inventory"))
evaluation = mdpdsl.evaluate(shop, rule)
print(f"the rule earns {evaluation.start_value:.1f}, and loses {evaluation.loss:.1f}")
for mistake in evaluation.mistakes(3):
    print(f"at {mistake.state}, {mistake.best[0]} beats {mistake.action} by {mistake.regret:.1f}")
