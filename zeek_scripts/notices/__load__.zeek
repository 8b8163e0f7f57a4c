@load ./main
@load ./second-source
@load ./nodes
@load ./enumeration
@load ./flood
@load ./protected
