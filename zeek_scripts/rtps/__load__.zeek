@load ./main
@load ./streams
@load ./disposals
@load ./namesakes
@load-sigs ./dpd.sig
