int echo(int n)
{
	return n;
}
