def check(*a): pass
def provide(*a): pass
def taught(path, trainer, seeds): return [trainer]*len(seeds)
